"""Rows of scores and comparisons."""

from __future__ import annotations

from datetime import datetime
from typing import Literal

from evalstore.rows.base import Answer, Row, Status, Verdict


class ImpactRow(Row, frozen=True):
    run: str
    model: str
    metric: str
    old_value: float | None
    new_value: float | None
    old_rank: int | None
    new_rank: int | None


class MetricRow(Row, frozen=True):
    task: str
    metric: str
    description: str
    label: str  # such as "Exact Match"
    unit: Literal["fraction", "count", "number"]
    lower_is_better: bool
    revision: int
    sql: str | None = None


class ScoreRow(Row, frozen=True):
    slice: str | None
    metric: str
    value: float | None
    sum: float | None
    n: int
    answered: int | None
    stderr: float | None
    ci_low: float | None
    ci_high: float | None
    reported: float | None
    threshold: float | None  # of best_em and best_f1
    truth: str
    pending: bool  # the score awaits a `rescore`


class ItemRow(Row, frozen=True):
    item: str
    value: float | None
    status: Status
    prediction: Answer
    truth_answer: Answer
    input: str | None
    truth: str
    response: Answer  # a list has one for each sample


class LeaderboardRow(Row, frozen=True):
    slice: str | None
    rank: int | None
    rank_low: int | None
    rank_high: int | None
    run: str
    model: str
    date: datetime
    truth: str
    metric: str
    value: float | None
    stderr: float | None
    ci_low: float | None
    ci_high: float | None
    n: int
    answered: int | None
    pending: bool


class SuiteRow(Row, frozen=True):
    rank: int | None
    model: str
    metric: str
    value: float | None
    stderr: float | None
    ci_low: float | None
    ci_high: float | None
    n: int
    datasets: int  # how many of the suite's datasets the model has a score on


class HistoryRow(Row, frozen=True):
    slice: str | None
    run: str
    model: str
    date: datetime
    truth: str
    metric: str
    value: float | None
    change: float | None
    ci_low: float | None
    ci_high: float | None
    truth_then: str | None
    value_then: float | None
    pending: bool
    n: int = 0
    shared: int | None = None  # the items that `change` is on, where the previous run's differ


class ComparisonRow(Row, frozen=True):
    slice: str | None
    metric: str
    a: float | None
    b: float | None
    difference: float | None
    stderr: float | None
    ci_low: float | None
    ci_high: float | None
    p_value: float | None
    p_adjusted: float | None
    test: str | None
    n: int
    improved: int | None
    worsened: int | None
    detectable: float | None
    truth: str
    run_a: str | None
    run_b: str


class GateRow(ComparisonRow, frozen=True):
    base: str | None
    margin: float
    verdict: Verdict


class FlipRow(Row, frozen=True):
    item: str
    a: float
    b: float
    input: str | None
    prediction_a: Answer
    prediction_b: Answer
    truth_answer: Answer
    truth: str
    response_a: Answer
    response_b: Answer
