"""One run's metrics."""

from __future__ import annotations

import math
import re

from evalstore import Rows, numbers
from evalstore.rows import ScoreRow
from evalstore_cli.layouts import parts
from evalstore_cli.output.table import Column, Table

# Each item is right or wrong, so the sum counts the right ones.
_COUNTS_RIGHT_ANSWERS = re.compile(r"(em|accuracy|success)(_\w+)?(@\d+)?")


def show(rows: Rows[ScoreRow]) -> Table:
    shown = [row for group in parts.grouped(rows, lambda row: row.slice) for row in group]
    units = [parts.unit(rows, row.metric) for row in shown]
    scored = list(zip(shown, units, strict=True))
    slices = [parts.slice_name(row.slice) for row in shown] if "slice" in rows.fields else []
    labels = [rows.metrics[row.metric].label if row.metric in rows.metrics else row.metric for row in shown]
    # With one metric, a section for each slice would hold a single row.
    slices_as_rows = bool(slices) and len({row.metric for row in shown}) == 1
    if slices_as_rows:
        names = [Column("slice", slices, "name")]
    else:
        differ = any(label.lower() != row.metric for label, row in zip(labels, shown, strict=True))
        names = [
            Column("metric", labels, "name"),
            Column("name", [row.metric for row in shown] if differ else [], "name", spare=True),
        ]
    columns = [
        *names,
        Column(
            shown[0].metric if slices_as_rows else "value",
            [numbers.value(row.value, unit, pending=row.pending) for row, unit in scored],
        ),
        Column("95% interval", [numbers.interval(row.ci_low, row.ci_high, unit) for row, unit in scored]),
        Column("items", ["" if unit == "count" else _items(row) for row, unit in scored]),
        parts.answered(shown),
        Column("reported", ["" if row.reported is None else numbers.value(row.reported, unit) for row, unit in scored]),
        Column("threshold", ["" if row.threshold is None else repr(row.threshold) for row in shown]),
    ]
    return Table(columns, [parts.truth(rows)], [] if slices_as_rows else slices)


def _items(row: ScoreRow) -> str:
    if row.value is None or row.sum is None or not _COUNTS_RIGHT_ANSWERS.fullmatch(row.metric):
        return numbers.count(row.n)
    # Repeated samples make fractional sums, which count nothing.
    return f"{round(row.sum):,} of {row.n:,}" if math.isclose(row.sum, round(row.sum)) else numbers.count(row.n)
