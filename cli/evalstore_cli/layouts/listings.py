"""Arranges what a store holds as tables: datasets, versions, runs, metrics, items and a query's rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from evalstore import Rows, numbers
from evalstore.rows import (
    DatasetRow,
    DiffRow,
    FlipRow,
    GroupRow,
    IngestRow,
    ItemRow,
    MetricRow,
    RunRow,
    SuspectRow,
    TruthRow,
)
from evalstore_cli.layouts import parts
from evalstore_cli.output.formats import answer, dates, sql_value
from evalstore_cli.output.table import Column, Table


def datasets(rows: Rows[DatasetRow]) -> Table:
    columns = [
        Column("dataset", [row.dataset for row in rows], "name"),
        Column("task", [row.task for row in rows], "word"),
        Column("truth", [row.truth for row in rows], "name"),
        Column("items", [numbers.count(row.n) for row in rows]),
        Column("runs", [numbers.count(row.runs) for row in rows]),
        Column("metric", [row.metric for row in rows], "name"),
    ]
    return Table(columns, empty="No datasets.")


def versions(rows: Rows[TruthRow]) -> Table:
    columns = [
        Column("truth", [row.truth for row in rows], "name"),
        Column("items", [numbers.count(row.n) for row in rows]),
        Column("created (UTC)", dates([row.created for row in rows], times=True), "word"),
        Column("note", [row.note or "" for row in rows], "prose"),
    ]
    return Table(columns)


def runs(rows: Rows[RunRow]) -> Table:
    params = [[f"{name}={value}" for name, value in row.params.items()] for row in rows]
    # A harness logs many parameters, which would bury the few that differ.
    shared = [param for param in params[0] if all(param in own for own in params)] if len(rows) > 1 else []
    columns = [
        *parts.runs_and_models(rows),
        Column("date (UTC)", dates([row.date for row in rows], times=True), "word"),
        Column("tags", [", ".join(row.tags) for row in rows], "prose"),
        Column("params", [" ".join(param for param in own if param not in shared) for own in params], "passage"),
    ]
    return Table(columns, [f"every run has {' '.join(shared)}" if shared else ""], empty="No runs.")


def ingested(rows: Rows[IngestRow]) -> Table:
    columns = [
        *parts.runs_and_models(rows),
        Column("metric", [row.metric for row in rows], "name"),
        Column("value", [numbers.value(row.value, parts.unit_of(rows, row.metric)) for row in rows]),
        Column("items", [numbers.count(row.n) for row in rows]),
        *(
            Column(kind, [numbers.count(row[kind]) if row[kind] else "" for row in rows])
            for kind in ("missing", "unknown", "invalid", "tied")
        ),
        Column("stored", ["" if row.stored else "already" for row in rows], "word"),
    ]
    return Table(columns, sections=[f"{row.dataset}@{row.truth}" for row in rows], empty="No runs.")


def metrics(rows: Rows[MetricRow]) -> Table:
    shown = [row for group in parts.grouped(rows, lambda row: row.task) for row in group]
    columns = [
        Column("metric", [row.metric for row in shown], "name"),
        Column("description", [_description(row) for row in shown], "prose"),
    ]
    definitions = dict.fromkeys(row.sql.strip() for row in shown if row.sql and "sql" in rows.fields)
    return Table(columns, sections=[row.task for row in shown], sql="\n\n".join(definitions))


def query(fields: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    columns = []
    for place, field in enumerate(fields):
        values = [row[place] for row in rows]
        numeric = all(value is None or type(value) in (int, float, Decimal) for value in values)
        shown = [sql_value(value) or '""' for value in values]
        if numeric:
            columns.append(Column(field, _with_equal_places(shown)))
        else:
            columns.append(Column(field, shown, "name" if _are_short(shown) else "text"))
    return Table(columns, keys=0)


def _description(row: MetricRow) -> str:
    unsaid = row.lower_is_better and "lower is better" not in row.description.lower()
    return f"{row.description} (lower is better)".lstrip() if unsaid else row.description


def _with_equal_places(figures: Sequence[str]) -> list[str]:
    """Pads with zeros, so that the decimal points line up."""
    plain = [re.fullmatch(r"(-?\d+)\.?(\d*)", figure) for figure in figures]
    places = max((len(found[2]) for found in plain if found), default=0)
    return [
        f"{found[1]}.{found[2]:0<{places}}" if found and places else figure
        for found, figure in zip(plain, figures, strict=True)
    ]


def _are_short(values: Sequence[str]) -> bool:
    """Tells whether all values are short enough to be shown as names, which are never cut."""
    return all(len(value) <= 120 for value in values)


def items(rows: Rows[ItemRow]) -> Table:
    columns = [
        Column("item", [row.item for row in rows], "name"),
        Column("score", [numbers.item_score(row.value) for row in rows]),
        Column("status", ["" if row.status == "answered" else row.status for row in rows], "word"),
        Column("prediction", [answer(row.prediction) for row in rows], "text"),
        Column("truth", [answer(row.truth_answer) for row in rows], "text"),
        Column("input", [row.input or "" for row in rows], "passage"),
    ]
    return Table(columns, [parts.truth_fact(rows)], empty="No items.")


def flips(rows: Rows[FlipRow]) -> Table:
    columns = [
        Column("item", [row.item for row in rows], "name"),
        Column("a", [numbers.item_score(row.a) for row in rows]),
        Column("b", [numbers.item_score(row.b) for row in rows]),
        Column("a said", [answer(row.prediction_a) for row in rows], "text"),
        Column("b said", [answer(row.prediction_b) for row in rows], "text"),
        Column("truth", [answer(row.truth_answer) for row in rows], "text"),
        Column("input", [row.input or "" for row in rows], "passage"),
    ]
    return Table(columns, [parts.truth_fact(rows)], empty="No item's score differs.")


def suspects(rows: Rows[SuspectRow]) -> Table:
    columns = [
        Column("item", [row.item for row in rows], "name"),
        Column("agreeing", [f"{row.agreeing} of {row.of}" for row in rows]),
        Column("truth", [answer(row.truth_answer) for row in rows], "text"),
        Column("proposed", [answer(row.proposed) for row in rows], "text"),
        Column("input", [row.input or "" for row in rows], "passage"),
    ]
    return Table(columns, empty="No suspects.")


def diff(rows: Rows[DiffRow]) -> Table:
    columns = [
        Column("item", [row.item for row in rows], "name"),
        Column("change", [row.change for row in rows], "word"),
        Column("what", [", ".join(row.fields) if row.change == "changed" else "" for row in rows], "text"),
        Column("old", [answer(row.old) for row in rows], "text"),
        Column("new", [answer(row.new) for row in rows], "text"),
    ]
    return Table(columns, empty="No item differs.")


def groups(rows: Rows[GroupRow]) -> Table:
    columns = [
        Column("kind", [row.kind for row in rows], "word"),
        Column("query", [row.query or "" for row in rows], "name"),
        Column("members", [", ".join(row.members) for row in rows], "prose"),
    ]
    return Table(columns, empty="No ties, broken segments or duplicate queries.")
