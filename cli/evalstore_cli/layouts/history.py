"""Runs by date, with a chart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from evalstore import Rows, numbers
from evalstore.rows import HistoryRow
from evalstore_cli.layouts import parts
from evalstore_cli.output import cells, chart
from evalstore_cli.output.screen import Screen
from evalstore_cli.output.table import Column, Table


def history(rows: Rows[HistoryRow]) -> Table:
    if not rows:
        return Table([], empty="No runs.")
    sliced = "slice" in rows.fields
    several_metrics = len({row.metric for row in rows}) > 1

    def section(row: HistoryRow) -> str:
        return ", ".join([parts.slice_name(row.slice)] * sliced + [row.metric] * several_metrics)

    shown = [row for group in parts.grouped(rows, section) for row in group]
    scored = [(row, parts.unit(rows, row.metric)) for row in shown]
    then = scored if "value_then" in rows.fields else []
    columns = [
        Column("date", cells.dates([row.date for row in shown]), "word"),
        *parts.runs_and_models(shown),
        Column(
            "value" if several_metrics else rows[0].metric,
            [numbers.value(row.value, unit, pending=row.pending) for row, unit in scored],
        ),
        Column("95% interval", [numbers.interval(row.ci_low, row.ci_high, unit) for row, unit in scored]),
        Column("change", ["" if row.change is None else numbers.change(row.change, unit) for row, unit in scored]),
        Column("as scored", [numbers.value(row.value_then, unit) for row, unit in then]),
        Column("on", [row.truth_then or numbers.NULL for row, _ in then], "name"),
    ]
    sections = [section(row) for row in shown] if sliced or several_metrics else []
    charted = [row for row in rows if row.metric == rows[0].metric]
    drawing = _chart(charted, parts.unit(rows, rows[0].metric), section)
    return Table(columns, [parts.truth(rows)], sections, keys=2, chart=drawing)


def _chart(
    rows: Sequence[HistoryRow], unit: str, section: Callable[[HistoryRow], str]
) -> Callable[[Screen], list[str]] | None:
    """A line for each model and slice. There is none to draw until some model has two runs."""
    series: dict[str, list[tuple[int, float]]] = {}
    valued = sorted((row for row in rows if row.value is not None), key=lambda row: row.date)
    # Different models' runs of one date share a step. A model's own runs never do.
    steps: dict[tuple[object, int], int] = {}
    repeats: dict[tuple[str, object], int] = {}
    for row in valued:
        name = f"{row.model} ({section(row)})" if section(row) else row.model
        repeats[name, row.date] = repeats.get((name, row.date), 0) + 1
        step = steps.setdefault((row.date, repeats[name, row.date]), len(steps))
        series.setdefault(name, []).append((step, row.value or 0))
    if all(len(points) < 2 for points in series.values()):
        return None
    first, last = cells.dates([valued[0].date, valued[-1].date])
    return partial(chart.draw, series, len(steps), (first, last), partial(numbers.value, unit=unit))
