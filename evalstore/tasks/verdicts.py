"""Spots lists of candidate pairs with a yes or no beside each, which must not pass for lists of matches."""

from __future__ import annotations

from collections.abc import Collection

from evalstore.formats.fields import Entry, Fields

_COLUMNS = ("label", "match", "is_match", "matched", "is_duplicate", "relevant", "grade")
_NO = frozenset(("0", "0.0", "false", "no", "n", "non-match", "no match"))


class Verdicts:
    def __init__(self, fields: Fields, tag_columns: Collection[str] = ()) -> None:
        used = {*fields.columns.values(), *map(fields.find, tag_columns)}
        self._columns = [column for name in _COLUMNS if (column := fields.find(name)) and column not in used]

    def denial(self, entry: Entry) -> str | None:
        """The column in which the row says that its pair is no match."""
        return next((name for name in self._columns if str(entry.values.get(name)).strip().lower() in _NO), None)
