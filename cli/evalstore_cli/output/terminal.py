"""Draws a table as wide as the terminal. `rich.Table` would take half a second for a thousand rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import zip_longest

from evalstore_cli.output import text
from evalstore_cli.output.fitting import GAP, Placed, fit
from evalstore_cli.output.screen import Screen
from evalstore_cli.output.table import Column, Table

_LINES_OF_TEXT = 4
_LINES_OF_PASSAGE = 3


def lines(table: Table, title: str, notes: Sequence[str], screen: Screen) -> list[str]:
    blocks = [_heading(table, title, screen)]
    columns = [_as_shown(column, screen) for column in table.filled_columns()]
    if columns:
        keys = sum(any(column.cells) for column in table.columns[: table.keys])
        parts, passages = fit(columns, keys, screen.width)
        for part in parts:
            blocks.append(list(_grid(part, passages if part is parts[0] else [], table.sections, screen)))
    elif not notes and table.empty:
        notes = [table.empty]
    if table.chart:
        blocks.append(table.chart(screen))
    if table.sql:
        blocks.append([screen.shown(line.expandtabs(4)) for line in table.sql.strip().splitlines()])
    blocks.append([line for note in notes for line in text.wrap(screen.shown(note), screen.width)])
    return [line for block in blocks if block for line in ["", *block]][1:]


def _heading(table: Table, title: str, screen: Screen) -> list[str]:
    """The title with its facts, broken between them where possible."""
    joined: list[str] = []
    for part in map(screen.shown, table.heading(title)):
        if joined and text.width(f"{joined[-1]} · {part}") <= screen.width:
            joined[-1] += f" · {part}"
        else:
            joined += text.wrap(part, screen.width)
    verdict = [screen.styled(*table.verdict)] if table.verdict else []
    return verdict + [screen.styled(line, "bold") for line in joined]


def _as_shown(column: Column, screen: Screen) -> Column:
    cells = [" ".join(cell.split()) for cell in column.cells] if column.kind == "passage" else column.cells
    return column._replace(heading=screen.shown(column.heading), cells=[screen.shown(cell) for cell in cells])


def _grid(part: Sequence[Placed], passages: Sequence[Column], sections: Sequence[str], screen: Screen) -> Iterator[str]:
    headings = [text.wrap(place.column.heading, place.room, " /_,") for place in part]
    height = max(map(len, headings))
    for line in zip(*([""] * (height - len(heading)) + heading for heading in headings), strict=True):
        yield screen.styled(GAP.join(map(_padded, line, part)).rstrip(), "bold")
    yield screen.styled(GAP.join("─" * place.room for place in part), "dim")

    blanks = [" " * place.room for place in part]
    for row, cells in enumerate(zip(*(_cells(place, screen) for place in part), strict=True)):
        opens_section = bool(sections) and (row == 0 or sections[row] != sections[row - 1])
        if row and (opens_section or passages):
            yield ""
        if opens_section:
            yield from (screen.styled(line, "cyan") for line in text.wrap(screen.shown(sections[row]), screen.width))
        for pieces in zip_longest(*cells):
            yield GAP.join([piece or blank for piece, blank in zip(pieces, blanks, strict=True)]).rstrip()
        yield from _under_row(row, passages, screen)


def _under_row(row: int, passages: Sequence[Column], screen: Screen) -> Iterator[str]:
    longest_label = max((len(column.heading) for column in passages if column.kind == "text"), default=0)
    for column in passages:
        if column.kind == "text":
            label = f"{GAP}{column.heading}:".ljust(len(GAP) + longest_label + 2)
            first, *more = text.excerpt(column.cells[row], screen.width - len(label), _LINES_OF_TEXT)
            yield label + first
            yield from (" " * len(label) + line for line in more)
        elif column.cells[row]:
            excerpt = text.excerpt(column.cells[row], screen.width - len(GAP), _LINES_OF_PASSAGE)
            yield from (GAP + screen.styled(line, "dim") for line in excerpt)


def _cells(place: Placed, screen: Screen) -> Iterator[list[str]]:
    """Each cell of a column, as padded lines."""
    column, room = place
    for row, cell in enumerate(column.cells):
        if text.width(cell) <= room:
            wrapped = [cell]
        elif column.kind == "text":
            wrapped = text.excerpt(cell, room, _LINES_OF_TEXT)
        else:
            wrapped = text.wrap(cell, room) if column.kind == "prose" else text.wrap_name(cell, room)
        style = column.styles[row] if column.styles else None
        yield [screen.styled(_padded(line, place), style) for line in wrapped]


def _padded(line: str, place: Placed) -> str:
    padding = " " * (place.room - text.width(line))
    return padding + line if place.column.kind == "number" else line + padding
