"""Rows about runs."""

from __future__ import annotations

from datetime import datetime

from evalstore.rows.base import Row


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
    author: str | None = None
