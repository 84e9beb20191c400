"""Lists of candidate pairs, in which a label says whether each is a match."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from evalstore.formats.cells import is_blank, whole_number
from evalstore.formats.fields import Entry, Fields
from evalstore.formats.problems import BadValue, shown
from evalstore.records import ReadOptions
from evalstore.tasks.pair_flags import flag

NAMES = ("is_match", "match", "matched", "is_duplicate", "label", "is_relevant", "relevant", "grade")


def label_column(fields: Fields, options: ReadOptions, tags: Iterable[str] = ()) -> str | None:
    """Finds the column of labels. Beside target ids, `matches` or `prediction` is one if it holds only yes and no."""
    if "target_id" not in fields or is_unlabelled(options):
        return None
    column, matches = fields.columns.get("label"), fields.columns.get("matches")
    is_chosen = "label" in fields.mapped and column != matches
    if matches and not is_chosen and _are_flags(fields, "matches") and not _are_flags(fields, "target_id"):
        return matches
    return column if is_chosen or column not in (matches, *map(fields.find, tags)) else None


def is_unlabelled(options: ReadOptions) -> bool:
    """`--map label=` says that every row is a match."""
    return options.map.get("label") == ""


def _are_flags(fields: Fields, field: str) -> bool:
    filled = (value for value in fields.column(fields.table.first, field) if not is_blank(value))
    return bool(values := list(islice(filled, 1000))) and None not in map(flag, values)


def is_match(entry: Entry, column: str) -> bool:
    """Reads a pair's label, which is yes, no or a grade."""
    if (said := flag(value := entry.values.get(column))) is not None:
        return said
    if (grade := whole_number(value)) is None:
        given = "blank" if is_blank(value) else shown(value)
        raise BadValue(f"{column!r} should say whether the pair is a match, but is {given}; to ignore it: --map label=")
    return grade > 0
