"""Paired tests of two runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from evalstore import Rows, numbers
from evalstore.rows import ComparisonRow, GateRow, Verdict
from evalstore_cli.layouts import parts
from evalstore_cli.output.screen import Style
from evalstore_cli.output.table import Column, Table

_STYLES: dict[Verdict, Style] = {"pass": "green", "fail": "red", "inconclusive": "yellow"}
_HEADLINES = {"pass": "Gate passed", "fail": "Gate failed", "inconclusive": "Gate inconclusive"}
_TESTS = {
    "mcnemar": "McNemar's test",
    "paired_t": "paired t-test",
    "clustered_t": "clustered t-test",
    "bootstrap": "paired bootstrap",
}


def compare(rows: Rows[ComparisonRow]) -> Table:
    headings = ("a", "b", "b − a")
    if "slice" not in rows.fields:
        return _table(rows, rows, [Column("metric", [row.metric for row in rows], "name")], headings)
    shown = [row for group in parts.grouped(rows, lambda row: row.metric) for row in group]
    table = _table(rows, shown, [Column("slice", [parts.slice_name(row.slice) for row in shown], "name")], headings)
    if len({row.metric for row in rows}) == 1:
        return table._replace(facts=[rows[0].metric, *table.facts])
    return table._replace(sections=[row.metric for row in shown])


def gate(rows: Rows[GateRow]) -> Table:
    verdict = overall(rows)
    leading = [
        Column("metric", [row.metric for row in rows], "name"),
        Column("verdict", [row.verdict for row in rows], "word", styles=[_STYLES[row.verdict] for row in rows]),
    ]
    table = _table(rows, rows, leading, ("base", "run", "change"))
    return table._replace(verdict=(_HEADLINES[verdict], _STYLES[verdict]))


def overall(rows: Sequence[GateRow]) -> Verdict:
    verdicts = {row.verdict for row in rows}
    return "fail" if "fail" in verdicts else "pass" if verdicts == {"pass"} else "inconclusive"


def _table(
    rows: Rows[Any], shown: Sequence[ComparisonRow], leading: list[Column], headings: tuple[str, str, str]
) -> Table:
    scored = [(row, parts.unit(rows, row.metric)) for row in shown]
    items, sizes = parts.sizes(rows, shown)
    tests = [_TESTS.get(row.test, row.test) if row.test else "" for row in shown]
    one_test = len(set(tests)) == 1
    adjusted = "p_adjusted" in rows.fields
    columns = [
        *leading,
        Column(headings[0], [numbers.value(row.a, unit) for row, unit in scored]),
        Column(headings[1], [numbers.value(row.b, unit) for row, unit in scored]),
        Column(headings[2], [numbers.change(row.difference, unit) for row, unit in scored]),
        Column("95% interval", [numbers.change_interval(row.ci_low, row.ci_high, unit) for row, unit in scored]),
        Column("p", [numbers.p_value(row.p_value) for row in shown], spare=adjusted),
        Column("adjusted p", [numbers.p_value(row.p_adjusted) for row in shown] if adjusted else []),
        sizes,
        Column("won/lost", [_moved(row) for row in shown], spare=True),
        Column("test", [] if one_test else tests, "word", spare=True),
        Column(
            "detectable",
            [numbers.change(row.detectable, unit).lstrip("+") if row.detectable else "" for row, unit in scored],
            spare=True,
        ),
    ]
    return Table(columns, [parts.truth(rows), items, tests[0] if one_test else ""])


def _moved(row: ComparisonRow) -> str:
    return "" if row.improved is None else f"{numbers.count(row.improved)} / {numbers.count(row.worsened)}"
