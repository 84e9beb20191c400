"""The row types of results. Their fields are the fields of the commands' JSON."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal, TypeAlias

from msgspec import Struct

# A text or a letter, or a list of gold answers, documents or targets.
Answer: TypeAlias = str | list[str] | None
Status: TypeAlias = Literal["answered", "missing", "invalid", "error"]
Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]


class Row(Struct, frozen=True):
    """Read a field as `row.value` or `row["value"]`."""

    def __getitem__(self, name: str) -> Any:
        if name not in self.__struct_fields__:
            raise KeyError(name)
        return getattr(self, name)


class SqlRow(dict[str, Any]):
    """A row of a query: a dictionary whose columns are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def fields_of(row_type: type[Row], **optional: bool) -> list[str]:
    """A row type's fields, without the optional ones that are switched off."""
    return [name for name in row_type.__struct_fields__ if optional.get(name, True)]


class DatasetRow(Row, frozen=True):
    dataset: str
    task: str
    truth: str
    n: int
    runs: int
    metric: str


class TruthRow(Row, frozen=True):
    truth: str
    n: int
    created: datetime
    note: str | None


class GroupRow(Row, frozen=True):
    kind: Literal["tie", "broken", "duplicate"]
    members: list[str]
    query: str | None  # whose match is broken


class DiffRow(Row, frozen=True):
    item: str
    change: Literal["added", "removed", "changed"]
    old: Answer
    new: Answer
    fields: list[str]  # what changed; `old` and `new` show the first


class ImpactRow(Row, frozen=True):
    run: str
    model: str
    metric: str
    old_value: float | None
    new_value: float | None
    old_rank: int | None
    new_rank: int | None


class SuspectRow(Row, frozen=True):
    item: str
    truth_answer: Answer
    proposed: Answer
    agreeing: int
    of: int
    input: str | None


class IngestRow(Row, frozen=True):
    dataset: str
    run: str
    model: str
    truth: str
    stored: bool  # False where the store already had this run
    metric: str
    value: float | None
    n: int
    missing: int
    unknown: int
    invalid: int
    tied: int
    blank: int
    unreadable: int
    cut_off: int
    errors: int


class RunRow(Row, frozen=True):
    run: str
    model: str
    date: datetime
    params: dict[str, str]
    tags: list[str]
    source: list[str]  # the files that it came from, as they were named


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


class FaultRow(Row, frozen=True):
    dataset: str | None  # None for a fault of the whole store
    subject: str
    fault: str
    mendable: bool  # by `rescore --rebuild`


class ContentsRow(Row, frozen=True):
    """What was exported or copied of one dataset."""

    dataset: str
    versions: int
    runs: int  # retracted ones too
    predictions: int
    outside: int  # runs whose predictions lie outside the store


class PurgeRow(Row, frozen=True):
    dataset: str
    run: str | None
    item: str | None
    versions: int  # removed, or that held the item
    runs: int  # removed, or that had predictions for the item
    predictions: int


class UpgradeRow(Row, frozen=True):
    old_schema: str
    new_schema: str
    rescored: list[str]  # metrics whose definition was corrected
    backup: str | None
