"""Repeated sampling: labels such as 0, 1, 2 or seeds become 1, 2, 3 for each item."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from evalstore.formats.cells import Cells, whole_number
from evalstore.formats.problems import shown

Label: TypeAlias = tuple[int, int, str]  # sorts blanks first, then numbers by value, then texts
NO_LABEL: Label = (0, 0, "")


def sample_label(cells: Cells, value: object) -> Label:
    if (text := cells.filled_text(value, "sample")) is None:
        return NO_LABEL
    number = whole_number(text)
    return (2, 0, text.strip()) if number is None else (1, number, "")


def sample_numbers(ids: Sequence[str], labels: Sequence[Label]) -> list[int]:
    """Each row's sample number, whatever the order of the rows."""
    if len(set(labels)) <= 1:
        return [1] * len(ids)
    numbers: dict[tuple[str, Label], int] = {}
    counts: dict[str, int] = {}
    for item, label in sorted(set(zip(ids, labels, strict=True))):
        numbers[item, label] = counts[item] = counts.get(item, 0) + 1
    return [numbers[key] for key in zip(ids, labels, strict=True)]


def repeated(item: str, apart_by: str = "'sample'") -> str:
    return f"the id {shown(item)} is repeated with another prediction; a column {apart_by} would tell them apart"
