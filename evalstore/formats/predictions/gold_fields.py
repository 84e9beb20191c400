"""Warns of a predictions file that is a copy of the truth with more columns."""

from __future__ import annotations

from evalstore.errors import some
from evalstore.formats import names
from evalstore.formats.fields import Fields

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
