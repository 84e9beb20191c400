"""The paired test of every two runs on offer, worded in advance: the page's script only chooses among them."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from evalstore import numbers
from evalstore.analysis import compare
from evalstore.analysis.run_results import item_metric
from evalstore.db.catalog import Run
from evalstore.report import wording
from evalstore.report.gather import flips
from evalstore.report.gather.cards import Card
from evalstore.report.limits import FLIPS_EACH_WAY
from evalstore.rows import ComparisonRow, MetricRow
from evalstore.scoring.paired import paired_scores
from evalstore.scoring.selection import Selection
from evalstore.scoring.slicing import WHOLE
from evalstore.tasks.metric import Metric

_TESTS = {"mcnemar": "McNemar", "paired_t": "paired t", "clustered_t": "clustered t", "bootstrap": "bootstrap"}


class Comparison(Struct):
    verdict: str
    outcome: str  # "better" or "worse" where the test tells B from A, else "unclear"
    rows: list[list[str]]  # for each metric: its label, A, B, B - A, the interval, p and the test
    wins: flips.Wins | None = None


class SideBySide(Struct):
    runs: list[str]  # best first
    comparisons: dict[str, Comparison]  # by "A B", their places in `runs`
    item_metric: str
    cards: dict[int, Card]


def gather(
    selection: Selection,
    runs: Sequence[Run],
    metrics: Sequence[Metric],
    described: Sequence[MetricRow],
    item_bytes: int | None,
    left_out: list[str],
) -> SideBySide | None:
    """Without `item_bytes`, flipped items are only counted."""
    if len(runs) < 2 or not metrics:
        return None
    places = {run.name: place for place, run in enumerate(runs)}
    shown = {metric.metric: metric for metric in described}
    of_items = metrics[0] if metrics[0].has_item_values else item_metric(selection, [])
    comparisons: dict[flips.Pair, Comparison] = {}
    for metric in metrics:
        panel = paired_scores(selection.source, runs, metric, WHOLE).get(None)
        for row in compare.all_pairs(selection, runs, panel) if panel else ():
            pair = places[row.run_a or ""], places[row.run_b]
            if pair not in comparisons:
                comparisons[pair] = _comparison(row, shown[metric.name])
            comparisons[pair].rows.append(_cells(row, shown[metric.name]))
    panel = paired_scores(selection.source, runs, of_items, WHOLE).get(None)
    won = flips.wins(panel, runs) if panel else {}
    cards = {} if panel is None or item_bytes is None else flips.cards_within(item_bytes, selection, panel, runs, won)
    if any(len(wins.items) < min(wins.total, FLIPS_EACH_WAY) for wins in won.values()):
        left_out.append(
            f"For lack of room, some pairs of runs list fewer than {FLIPS_EACH_WAY} flipped items each way."
        )
    for pair, comparison in comparisons.items():
        if pair in won:
            comparison.wins = replace(won[pair], items=[]) if item_bytes is None else won[pair]
    by_key = {f"{a} {b}": comparison for (a, b), comparison in comparisons.items()}
    return SideBySide([wording.name(run.name) for run in runs], by_key, wording.name(of_items.label), cards)


def _comparison(row: ComparisonRow, metric: MetricRow) -> Comparison:
    outcome = "unclear"
    if row.difference and row.p_value is not None and row.p_value < compare.LEVEL:
        outcome = "better" if (row.difference > 0) != metric.lower_is_better else "worse"
    named = replace(row, run_a=wording.name(row.run_a or ""), run_b=wording.name(row.run_b))
    return Comparison(wording.clip(compare.sentence(named, metric), 500), outcome, [])


def _cells(row: ComparisonRow, metric: MetricRow) -> list[str]:
    ends = [numbers.change(end, metric.unit) for end in (row.ci_low, row.ci_high) if end is not None]
    return [
        wording.name(metric.label),
        numbers.value(row.a, metric.unit),
        numbers.value(row.b, metric.unit),
        numbers.change(row.difference, metric.unit),
        " to ".join(ends),
        numbers.p_value(row.p_value),
        _TESTS.get(row.test or "", ""),
    ]
