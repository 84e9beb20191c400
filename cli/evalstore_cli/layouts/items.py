"""Results that have a row for each item."""

from __future__ import annotations

from evalstore import Rows, numbers
from evalstore.rows import DiffRow, FlipRow, GroupRow, ItemRow, SuspectRow
from evalstore_cli.layouts import parts
from evalstore_cli.output import cells
from evalstore_cli.output.table import Column, Table


def items(rows: Rows[ItemRow]) -> Table:
    columns = [
        Column("item", [row.item for row in rows], "name"),
        Column("score", [numbers.item_score(row.value) for row in rows]),
        Column("status", ["" if row.status == "answered" else row.status for row in rows], "word"),
        Column("prediction", [cells.answer(row.prediction) for row in rows], "text"),
        Column("truth", [cells.answer(row.truth_answer) for row in rows], "text"),
        Column("input", [row.input or "" for row in rows], "passage"),
    ]
    return Table(columns, [parts.truth(rows)], empty="No items.")


def flips(rows: Rows[FlipRow]) -> Table:
    columns = [
        Column("item", [row.item for row in rows], "name"),
        Column("a", [numbers.item_score(row.a) for row in rows]),
        Column("b", [numbers.item_score(row.b) for row in rows]),
        Column("a said", [cells.answer(row.prediction_a) for row in rows], "text"),
        Column("b said", [cells.answer(row.prediction_b) for row in rows], "text"),
        Column("truth", [cells.answer(row.truth_answer) for row in rows], "text"),
        Column("input", [row.input or "" for row in rows], "passage"),
    ]
    return Table(columns, [parts.truth(rows)], empty="No item's score differs.")


def suspects(rows: Rows[SuspectRow]) -> Table:
    columns = [
        Column("item", [row.item for row in rows], "name"),
        Column("agreeing", [f"{row.agreeing} of {row.of}" for row in rows]),
        Column("truth", [cells.answer(row.truth_answer) for row in rows], "text"),
        Column("proposed", [cells.answer(row.proposed) for row in rows], "text"),
        Column("input", [row.input or "" for row in rows], "passage"),
    ]
    return Table(columns, empty="No suspects.")


def diff(rows: Rows[DiffRow]) -> Table:
    columns = [
        Column("item", [row.item for row in rows], "name"),
        Column("change", [row.change for row in rows], "word"),
        Column("what", [", ".join(row.fields) if row.change == "changed" else "" for row in rows], "text"),
        Column("old", [cells.answer(row.old) for row in rows], "text"),
        Column("new", [cells.answer(row.new) for row in rows], "text"),
    ]
    return Table(columns, empty="No item differs.")


def groups(rows: Rows[GroupRow]) -> Table:
    columns = [
        Column("kind", [row.kind for row in rows], "word"),
        Column("query", [row.query or "" for row in rows], "name"),
        Column("members", [", ".join(row.members) for row in rows], "prose"),
    ]
    return Table(columns, empty="No ties, broken segments or duplicate queries.")
