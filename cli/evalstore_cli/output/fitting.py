"""Shares a terminal's width among columns. Numbers are never cut: a table that cannot fit is split instead."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from evalstore_cli.output import text
from evalstore_cli.output.table import Column

GAP = "  "

# How narrow each kind may get: before spare columns are left out, and before the table is split.
_COMFORTABLE = {"name": 44, "prose": 32, "text": 24}
_NARROWEST = {"name": 22, "prose": 16, "text": 12}
_NARROWEST_HEADING = 12


class Placed(NamedTuple):
    column: Column
    room: int


class _Measured(NamedTuple):
    column: Column
    natural: int
    comfortable: int
    narrowest: int


def fit(columns: Sequence[Column], keys: int, width: int) -> tuple[list[list[Placed]], list[Column]]:
    """Returns the tables to draw one under another, and the passages to put under the rows of the first."""
    kept = [_measure(column) for column in columns]
    passages = []
    if _total([each.natural for each in kept]) > width:
        passages = _passages(columns, width)
        kept = [each for each in kept if each.column not in passages]
    for spare in [each for each in reversed(kept) if each.column.spare]:
        if _total([each.comfortable for each in kept]) > width:
            keys -= kept.index(spare) < keys
            kept.remove(spare)
    parts = _split(kept, keys, width)
    if len(parts) > 1 and not keys:
        numbers = Column("#", [str(row) for row in range(1, len(columns[0].cells) + 1)])
        parts = _split([_measure(numbers), *kept], 1, width)
    return [_share(part, width) for part in parts], passages


def _passages(columns: Sequence[Column], width: int) -> list[Column]:
    """Texts join the passages under the row if, side by side, they would often wrap."""
    passages = [column for column in columns if column.kind == "passage"]
    beside = [column for column in columns if column.kind != "passage"]
    usual = [
        sorted(map(text.width, column.cells))[len(column.cells) * 3 // 4]
        if column.kind == "text"
        else _measure(column).natural
        for column in beside
    ]
    if passages and _total(usual) > width:
        passages += [column for column in columns if column.kind == "text"]
    return passages


def _measure(column: Column) -> _Measured:
    cells = max(map(text.width, column.cells))
    heading = text.width(column.heading)

    def limited(limits: dict[str, int], heading_limit: int) -> int:
        return max(min(cells, limits.get(column.kind, cells)), min(heading, heading_limit))

    return _Measured(column, max(cells, heading), limited(_COMFORTABLE, 24), limited(_NARROWEST, _NARROWEST_HEADING))


def _split(columns: list[_Measured], keys: int, width: int) -> list[list[_Measured]]:
    parts = [columns[:keys]]
    for column in columns[keys:]:
        if len(parts[-1]) > keys and _total([each.narrowest for each in [*parts[-1], column]]) > width:
            parts.append(columns[:keys])
        parts[-1].append(column)
    return parts


def _share(columns: list[_Measured], width: int) -> list[Placed]:
    """Starts from the narrowest widths and deals out what is left: first to names, which are worst to wrap."""
    rooms = [each.narrowest for each in columns]
    left = width - _total(rooms)
    for goals in (
        [each.comfortable if each.column.kind == "name" else 0 for each in columns],
        [each.comfortable for each in columns],
        [each.natural for each in columns],
    ):
        while left > 0 and (short := [index for index, goal in enumerate(goals) if rooms[index] < goal]):
            rooms[min(short, key=rooms.__getitem__)] += 1
            left -= 1
    return [Placed(each.column, room) for each, room in zip(columns, rooms, strict=True)]


def _total(rooms: Sequence[int]) -> int:
    return sum(rooms) + len(GAP) * (len(rooms) - 1)
