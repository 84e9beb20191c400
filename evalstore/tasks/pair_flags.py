"""Columns of yes and no beside pairs, without which a list of candidates would pass for a list of matches."""

from __future__ import annotations

from collections.abc import Iterable

from evalstore.errors import InputError
from evalstore.formats.cells import FALSE_WORDS, TRUE_WORDS, is_blank
from evalstore.formats.fields import Entry, Fields
from evalstore.tasks.runs import Evidence

_FLAGS = {
    **dict.fromkeys((*TRUE_WORDS, "match", "relevant"), True),
    **dict.fromkeys((*filter(None, FALSE_WORDS), "-1", "non-match", "no match", "not relevant", "irrelevant"), False),
}
_NO_VERDICTS = ("rank", "position", "index", "idx", "sample", "seed")


def flag(value: object) -> bool | None:
    """Reads yes or no in any usual spelling. Anything else is None."""
    return _FLAGS.get(str(value).strip().lower())


class UnusedFlags(Evidence):
    """Which unused columns hold only yes and no, and say no to a pair that is read as a match."""

    affirming: set[str] = set()
    denying: set[str] = set()
    others: set[str] = set()

    def see(self, entry: Entry, columns: Iterable[str], *, is_match: bool = True) -> None:
        for column in columns:
            if column not in self.others and not is_blank(value := entry.values.get(column)):
                if (said := flag(value)) is None:
                    self.others.add(column)
                elif said or is_match:
                    (self.affirming if said else self.denying).add(column)

    def check(self, source: str, field: str, otherwise: str = "--tag-column {}") -> None:
        if column := min(self.affirming & self.denying - self.others, default=None):
            raise InputError(
                f"{source}: the column {column!r} holds only yes and no, or 1 and 0. If it says which pairs match, "
                f"give --map {field}={column}. If it means something else, give {otherwise.format(column)}."
            )


def unused_columns(fields: Fields, kept: Iterable[str]) -> list[str]:
    """Lists the unused columns that could hold a verdict, other than those that are `kept` for something else."""
    known = set(map(fields.find, (*kept, *_NO_VERDICTS)))
    return [column for column in fields.unused() if column not in known]
