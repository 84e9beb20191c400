"""Rows of the methods that look after a store."""

from __future__ import annotations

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
