"""Repeated sampling: labels such as 0, 1, 2 or seeds become 1, 2, 3 for each item."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

from evalstore.errors import some
from evalstore.formats import names
from evalstore.formats.cells import Cells, as_id, is_blank, whole_number
from evalstore.formats.fields import Fields
from evalstore.formats.problems import BadValue, shown
from evalstore.records import Asides, Item
from evalstore.tasks.option_lists import listed_options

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


_TRUTH_FIELDS = (
    *("question", "context", "options", "choices", "opa", "a", "answer_idx", "cop", "answers", "answer", "answer_key"),
    *("relevant", "is_impossible"),
)


def truth_fields(fields: Fields) -> list[str]:
    unused = set(map(names.squashed, fields.unused()))
    return [name for name in _TRUTH_FIELDS if names.squashed(name) in unused]


def warn_of_truth_fields(fields: Fields, read: str) -> None:
    """`read` is the field that the predictions were taken from."""
    if read in fields and read not in fields.mapped and (carried := truth_fields(fields)):
        fields.table.warn(
            f"it also carries the truth's fields ({some(carried)}). Predictions were read from "
            f"{fields.columns[read]!r}; if that is the gold answer, name the model's with --map {read}=COLUMN."
        )


_ROWS_SEEN = 200


def asides_of(fields: Fields) -> Asides:
    unused, batch = fields.unused(), fields.table.first
    question, options = (
        next((column for name in group if (column := fields.find(name)) in unused), None)
        for group in (names.QUESTION, names.OPTIONS)
    )
    inputs = []
    if question or options:
        rows = [*zip(fields.column(batch, "id"), batch.column(question), batch.column(options), strict=True)]
        for name, text, listed in rows[:: 1 + len(rows) // _ROWS_SEEN]:
            with suppress(BadValue):
                texts = None if is_blank(listed) else listed_options(Cells(), listed)[0]
                inputs.append(Item(as_id(name), text if isinstance(text, str) else None, options=texts))
    return Asides(inputs, unused if fields.columns.get("answer") == "answer" and not fields.mapped else [])
