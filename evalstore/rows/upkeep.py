"""Rows of the methods that look after a store."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from evalstore.rows.base import Row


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


class EventRow(Row, frozen=True):
    happened: datetime
    author: str
    action: str  # the command, such as "ingest" or "truth edit"
    dataset: str | None  # None for a change to the whole store, or to a dataset that was purged
    subject: str | None  # the run, version or metric, as it was then named
    old: dict[str, Any]
    new: dict[str, Any]


class MergeRow(Row, frozen=True):
    """What a merge added to one dataset."""

    dataset: str
    source_dataset: str  # its name in the other store
    truth: str  # the newest version afterwards
    versions: int
    runs: int
    amended: int  # runs that were here, and took the other store's changes
    events: int
