"""Runs or models, best first, with their metrics side by side."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore import Rows, numbers
from evalstore.errors import counted
from evalstore.rows import ImpactRow, LeaderboardRow, SuiteRow
from evalstore_cli.layouts import parts
from evalstore_cli.output import cells
from evalstore_cli.output.screen import Style
from evalstore_cli.output.table import Column, Table


def leaderboard(rows: Rows[LeaderboardRow]) -> Table:
    by_slice = [row for group in parts.grouped(rows, lambda row: row.slice) for row in group]
    entries = parts.grouped(by_slice, lambda row: (row.slice, row.run))
    leading = [entry[0] for entry in entries]
    items, sizes = parts.sizes(rows, leading)
    sections = []
    if "slice" in rows.fields:
        sections = [parts.slice_name(row.slice) for row in leading]
        if len({(row.slice, row.n) for row in leading}) == len({row.slice for row in leading}):
            sections = [f"{parts.slice_name(row.slice)} ({counted(row.n, 'item')})" for row in leading]
            items, sizes = "", sizes._replace(cells=[])
    columns = [
        Column("rank", [numbers.count(row.rank) for row in leading]),
        *parts.runs_and_models(leading),
        *_metric_columns(rows, entries),
        Column("could rank", [_rank_range(row) for row in leading] if "rank_low" in rows.fields else []),
        sizes,
        parts.answered(leading),
        Column("date", cells.dates([row.date for row in leading]), "word", spare=True),
    ]
    is_untested = "rank_low" not in rows.fields and len({row.run for row in leading if row.rank}) > 1
    hint = "The order may be chance: --significance says which differences are real." if is_untested else ""
    return Table(columns, [parts.truth(rows), items], sections, keys=2, empty="No runs.", hint=hint)


def suite(rows: Rows[SuiteRow]) -> Table:
    entries = parts.grouped(rows, lambda row: row.model)
    leading = [entry[0] for entry in entries]
    items, sizes = parts.sizes(rows, leading)
    columns = [
        Column("rank", [numbers.count(row.rank) for row in leading]),
        Column("model", [row.model for row in leading], "name"),
        *_metric_columns(rows, entries),
        Column("datasets", [numbers.count(row.datasets) for row in leading]),
        sizes._replace(spare=True),
    ]
    return Table(columns, [items], keys=2, empty="No runs.")


def impact(rows: Rows[ImpactRow]) -> Table:
    if not rows:
        return Table([], empty="No runs.")
    metric = rows[0].metric
    unit = parts.unit(rows, metric)
    changes = [
        None if row.old_value is None or row.new_value is None else row.new_value - row.old_value for row in rows
    ]
    moves = [_move(row) for row in rows]
    columns = [
        *parts.runs_and_models(rows),
        Column("old", [numbers.value(row.old_value, unit) for row in rows]),
        Column("new", [numbers.value(row.new_value, unit) for row in rows]),
        Column("change", [numbers.change(change, unit) for change in changes]),
        Column("old rank", [numbers.count(row.old_rank) for row in rows]),
        Column("new rank", [numbers.count(row.new_rank) for row in rows]),
        Column("moved", [words for words, _ in moves], "word", spare=True, styles=[style for _, style in moves]),
    ]
    return Table(columns, [parts.unless_in_title(rows, metric, metric)])


def _metric_columns(
    rows: Rows[LeaderboardRow] | Rows[SuiteRow], entries: Sequence[Sequence[LeaderboardRow | SuiteRow]]
) -> list[Column]:
    columns = []
    for place, metric in enumerate(dict.fromkeys(row.metric for row in rows)):
        unit = parts.unit(rows, metric)
        scores = [next((row for row in entry if row.metric == metric), None) for entry in entries]
        values = [
            numbers.value(row.value, unit, pending=isinstance(row, LeaderboardRow) and row.pending)
            if row
            else numbers.NULL
            for row in scores
        ]
        columns += [Column(metric, values), parts.interval(scores, unit, spare=place > 0)]
    return columns


def _rank_range(row: LeaderboardRow) -> str:
    return numbers.count(row.rank_low) if row.rank_low == row.rank_high else f"{row.rank_low}–{row.rank_high}"


def _move(row: ImpactRow) -> tuple[str, Style | None]:
    if row.old_rank is None or row.new_rank is None or row.old_rank == row.new_rank:
        return "", None
    places = row.old_rank - row.new_rank
    return (f"up {places}", "green") if places > 0 else (f"down {-places}", "red")
