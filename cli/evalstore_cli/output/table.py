"""A result arranged for people, before it is fitted to a terminal or written as Markdown."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from evalstore_cli.output.screen import Screen, Style


class Column(NamedTuple):
    """A table's column. Its kind says how it gives way where room is short.

    A `number` (right-aligned) or a `word` never does. A `name` or `prose` wraps and keeps every character. A `text`
    wraps, and past a few lines shows an ellipsis. A `passage` moves to lines of its own under the row.
    """

    heading: str
    cells: Sequence[str]
    kind: Literal["number", "word", "name", "prose", "text", "passage"] = "number"
    optional: bool = False  # left out where the table would not fit
    styles: Sequence[Style | None] | None = None
    best: Sequence[bool] = ()  # the cells that a table for print sets in bold


class Table(NamedTuple):
    """Columns, and what goes around them. A column whose cells are all empty is not shown."""

    columns: Sequence[Column]
    facts: Sequence[str] = ()  # true of every row, and so said once beside the title
    sections: Sequence[str] = ()  # for each row, the heading that it goes under
    keys: int = 1  # how many leading columns identify a row, and repeat if the table is split; with 0, numbers do
    empty: str = "No rows."
    verdict: tuple[str, Style] | None = None
    chart: Callable[[Screen], list[str]] | None = None
    sql: str | None = None
    hint: str = ""  # for a terminal, after the notes

    def filled_columns(self) -> list[Column]:
        return [column for column in self.columns if any(column.cells)]

    def heading(self, title: str) -> list[str]:
        return [part for part in (title, *self.facts) if part]
