"""Draws each model's runs by date, with their intervals and the truth's changes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from math import inf, nan

from matplotlib import dates
from matplotlib.axes import Axes

from evalstore import numbers
from evalstore.report import wording
from evalstore.report.charts.style import INK, OTHERS, Look, value_axis
from evalstore.report.gather.timeline import TruthChange
from evalstore.rows import HistoryRow, MetricRow

_CROWDED = 60  # runs
# As shares of the time axis.
_MARGIN = 0.05
_NUDGE = 0.011
_LETTER = 0.02  # at its widest, on a phone


def is_one_day(rows: Sequence[HistoryRow]) -> bool:
    """Such runs were usually dated by their ingest, so they are drawn in order rather than by the clock."""
    return rows[0].date.date() == rows[-1].date.date()


def draw(
    axes: Axes, rows: Sequence[HistoryRow], metric: MetricRow, looks: Mapping[str, Look], changes: Sequence[TruthChange]
) -> dict[str, list[str]]:
    """`rows` are by date. Returns a description of each point, under the id of its line."""
    in_order = is_one_day(rows)
    places = {row.run: index if in_order else _day_number(row) for index, row in enumerate(rows)}
    first, last = min(places.values()), max(places.values())
    span = (last - first) or 1
    crowded = len(rows) > _CROWDED
    series: dict[Look, list[HistoryRow]] = {look: [] for look in (OTHERS, *reversed(list(looks.values())))}
    for row in rows:
        if row.value is not None:
            series[looks.get(row.model, OTHERS)].append(row)
    nudged = places if crowded else _side_by_side(places, span)
    described = {}
    for look, points in series.items():
        if points:
            _draw_series(axes, [nudged[row.run] for row in points], points, look, crowded)
            described[look.name] = [_description(row, metric) for row in points]
    edges = min(first, *nudged.values()) - _MARGIN * span, max(last, *nudged.values()) + _MARGIN * span
    _mark_changes(axes, changes, places, edges, in_order)
    axes.set_xlim(*edges)
    if in_order:
        axes.set_xticks([(first + last) / 2], [f"{wording.day(rows[0].date)}, runs in order"])
    else:
        _date_axis(axes, span)
    value_axis(axes, metric)
    return described


def _day_number(row: HistoryRow) -> float:
    return float(dates.date2num(row.date))  # type: ignore[no-untyped-call]


def _side_by_side(places: Mapping[str, float], span: float) -> dict[str, float]:
    """Moves the runs of one moment slightly apart, so that their intervals do not hide each other."""
    together: dict[float, list[str]] = {}
    for run, place in places.items():
        together.setdefault(place, []).append(run)
    return {
        run: place + (index - (len(runs) - 1) / 2) * span * min(_NUDGE, _MARGIN / len(runs))
        for place, runs in together.items()
        for index, run in enumerate(runs)
    }


def _draw_series(axes: Axes, x: list[float], rows: Sequence[HistoryRow], look: Look, crowded: bool) -> None:
    # One line with gaps is a tenth of the SVG that a line for each interval would be.
    bars = [(place, row.ci_low, row.ci_high) for place, row in zip(x, rows, strict=True)]
    ends = [(place, end) for place, low, high in bars if low is not None for end in (low, high, nan)]
    if ends:
        axes.plot(*zip(*ends, strict=True), color=look.colour, alpha=0.2 if crowded else 0.5, lw=1 if crowded else 1.6)
    axes.plot(
        x,
        [nan if row.value is None else row.value for row in rows],
        color=look.colour,
        marker=look.marker,
        markersize=3 if crowded else 6.5,
        linewidth=0 if look is OTHERS else 1 if crowded else 1.8,
        gid=look.name,
    )


def _description(row: HistoryRow, metric: MetricRow) -> str:
    interval = numbers.interval(row.ci_low, row.ci_high, metric.unit)
    figures = numbers.value(row.value, metric.unit) + (f" ({interval})" if interval else "")
    return f"{wording.name(row.run)}, {wording.day(row.date)}: {figures}"


def _mark_changes(
    axes: Axes, changes: Sequence[TruthChange], places: Mapping[str, float], edges: tuple[float, float], in_order: bool
) -> None:
    width = edges[1] - edges[0]
    marks = sorted((_place_of(change, places, edges, in_order), order) for order, change in enumerate(changes))
    for place in dict(marks):
        axes.axvline(place, color=INK, linewidth=1, linestyle=(0, (4, 3)))
    # From the right, so that where marks crowd the newest is the one with a label.
    free_until = inf
    for place, order in reversed(marks):
        label = f"truth {wording.name(changes[order].label, 16)}"
        length = (len(label) + 1) * _LETTER * width
        start, side = (place - length, "right") if place - length > edges[0] else (place, "left")
        if start + length <= free_until:
            free_until = start
            axes.text(place, 1.02, label, transform=axes.get_xaxis_transform(), ha=side, va="bottom")


def _place_of(change: TruthChange, places: Mapping[str, float], edges: tuple[float, float], in_order: bool) -> float:
    """At the version's date if that lies between the runs ingested before it and after it, and else midway.

    Runs can be given any date. Where the two groups mix, the version's own date is all there is to go by.
    """
    before = max((place for run, place in places.items() if run in change.earlier_runs), default=edges[0])
    after = min((place for run, place in places.items() if run not in change.earlier_runs), default=edges[1])
    created = float(dates.date2num(change.created))  # type: ignore[no-untyped-call]
    if in_order or (before <= after and not before <= created <= after):
        return (before + after) / 2
    inset = (edges[1] - edges[0]) * _MARGIN / 2
    return min(max(created, edges[0] + inset), edges[1] - inset)


def _date_axis(axes: Axes, days: float) -> None:
    low, high = axes.get_xlim()
    # The margins must not pass the first or the last year that a date can have.
    low, high = axes.set_xlim(max(low, -719_162), min(high, 2_932_896))
    locator = dates.AutoDateLocator(UTC, minticks=2, maxticks=6) if days > 4 else dates.DayLocator(tz=UTC)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    places = [place for place in axes.get_xticks() if low <= place <= high]
    axes.set_xticks(places, _date_labels(dates.num2date(places, UTC)))  # type: ignore[no-untyped-call]


def _date_labels(ticks: Sequence[datetime]) -> list[str]:
    """As short as tells the ticks apart, with the year only where it is new, so that they fit a phone."""
    if all((tick.month, tick.day) == (1, 1) for tick in ticks):
        return [str(tick.year) for tick in ticks]
    monthly = all(tick.day == 1 for tick in ticks)
    return [
        ("" if monthly else f"{tick.day} ")
        + f"{tick:%b}"
        + (f" {tick.year}" if index == 0 or tick.year != ticks[index - 1].year else "")
        for index, tick in enumerate(ticks)
    ]
