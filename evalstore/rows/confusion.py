"""The rows of a confusion matrix."""

from __future__ import annotations

from evalstore.rows.base import Row


class ConfusionRow(Row, frozen=True):
    gold: str
    predicted: str | None  # None for a missing or invalid answer
    n: int | float  # each of an item's s samples counts 1 / s
