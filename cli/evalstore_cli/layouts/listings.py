"""Arranges what a store holds as tables: datasets, versions, runs, metrics, items and a query's rows."""

from __future__ import annotations

import json

from evalstore import Rows, numbers
from evalstore.rows import (
    DatasetRow,
    DiffRow,
    EventRow,
    GroupRow,
    IngestRow,
    MergeRow,
    RunRow,
    SuspectRow,
    TruthRow,
)
from evalstore_cli.layouts import parts
from evalstore_cli.output.formats import answer, dates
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
        Column("author", [row.author or "" for row in rows], "name", optional=True),
        Column("digest", [(row.digest or "")[:12] for row in rows], "word"),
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
        Column("author", [row.author or "" for row in rows], "name", optional=True),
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


def events(rows: Rows[EventRow]) -> Table:
    columns = [
        Column("when (UTC)", dates([row.happened for row in rows], times=True), "word"),
        Column("author", [row.author for row in rows], "name"),
        Column("action", [row.action for row in rows], "word"),
        Column("dataset", ["" if rows.title else row.dataset or "" for row in rows], "name"),
        Column("subject", [row.subject or "" for row in rows], "name"),
        Column("change", list(map(_change, rows)), "passage"),
    ]
    return Table(columns, empty="Nothing is logged.")


def _change(row: EventRow, most: int = 8) -> str:
    parts = []
    for key in row.new | row.old:
        old, new = (_logged_value(values.get(key)) for values in (row.old, row.new))
        if key in ("run", "truth") and new == row.subject and (key == "truth" or not row.old):
            continue
        is_plain = not row.old or row.action == "purge"
        parts.append(
            f"{key} {new or old}".removesuffix(" true") if is_plain else f"{key}: {old or '-'} -> {new or '-'}"
        )
    return "; ".join([*parts[:most], *[f"and {len(parts) - most:,} more"] * (len(parts) > most)])


def _logged_value(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_logged_value(inner)}" for key, inner in value.items())
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def merged(rows: Rows[MergeRow]) -> Table:
    columns = [
        Column("dataset", [row.dataset for row in rows], "name"),
        Column("from", [row.source_dataset if row.source_dataset != row.dataset else "" for row in rows], "name"),
        Column("truth", [row.truth for row in rows], "name"),
        *(Column(kind, [numbers.count(r[kind]) for r in rows]) for kind in ("versions", "runs", "amended", "events")),
    ]
    return Table(columns, empty="No datasets.")
