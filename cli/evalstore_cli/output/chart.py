"""A small line chart in text."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from evalstore_cli.output import text
from evalstore_cli.output.screen import Screen, Style

_HEIGHT = 9
_WIDEST = 100
_MARKS: Sequence[tuple[str, Style]] = (
    ("●", "cyan"),
    ("■", "yellow"),
    ("▲", "green"),
    ("◆", "magenta"),
    ("○", "blue"),
    ("□", "red"),
)


def draw(
    series: Mapping[str, Sequence[tuple[int, float]]],
    steps: int,
    ends: tuple[str, str],
    label: Callable[[float], str],
    screen: Screen,
) -> list[str]:
    """Each series is (step, value) points. The steps are evenly spaced, and `ends` names the first and the last."""
    values = [value for points in series.values() for _, value in points]
    low, high = min(values), max(values)
    height = _HEIGHT if label(low) != label(high) else 1
    ticks = {0: label(high), height // 2: label((low + high) / 2), height - 1: label(low)}
    margin = max(map(len, ticks.values()))
    width = max(min(min(screen.width, _WIDEST) - margin - 3, max(12 * steps, 40)), 2)

    def place(step: int, value: float) -> tuple[int, float]:
        depth = (high - value) / (high - low) * (height - 1) if height > 1 else 0
        return round(step / (steps - 1) * (width - 1)), depth

    placed = [[place(*point) for point in points] for points in series.values()]
    told_apart = len(series) <= len(_MARKS)
    marks = _MARKS if told_apart else [_MARKS[0]] * len(series)
    grid = [[" "] * width for _ in range(height)]
    for points, (_, style) in zip(placed if told_apart else [], marks, strict=False):
        for (left, start), (right, end) in pairwise(points):
            for across in range(left + 1, right):
                grid[round(start + (end - start) * (across - left) / (right - left))][across] = screen.styled(
                    "·", style
                )
    for points, mark in zip(placed, marks, strict=False):
        for across, depth in points:
            grid[round(depth)][across] = screen.styled(*mark)

    lines = [
        f"{ticks.get(row, ''):>{margin}} {'┤' if row in ticks else '│'} {''.join(cells)}".rstrip()
        for row, cells in enumerate(grid)
    ]
    lines.append(f"{'':{margin}} └{'─' * (width + 1)}")
    lines.append(f"{'':{margin}}   {ends[0]} {ends[1]:>{max(width - len(ends[0]) - 1, 0)}}")
    if not told_apart:
        return [*lines, *text.wrap("Too many lines to tell apart: --model draws one.", screen.width)]
    return lines + _legend(list(series), margin + 3, screen)


def _legend(names: Sequence[str], indent: int, screen: Screen) -> list[str]:
    lines: list[str] = []
    used = screen.width
    for name, mark in zip(map(screen.shown, names), _MARKS, strict=False):
        first, *more = text.wrap_name(name, screen.width - indent - 2)
        if more or used + text.width(first) + 2 > screen.width:
            lines.append(" " * indent)
            used = indent
        lines[-1] += f"{screen.styled(*mark)} {first}   "
        lines += [" " * (indent + 2) + line for line in more]
        used = screen.width if more else used + text.width(first) + 5
    return [line.rstrip() for line in lines]
