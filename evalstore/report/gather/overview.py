"""The table of models by datasets."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from evalstore.analysis import leaderboard
from evalstore.db.catalog import Version
from evalstore.rows import LeaderboardRow, MetricRow
from evalstore.scoring.selection import Selection


class Standings(Struct):
    """Each model's latest run on one dataset, as in a suite."""

    version: Version
    metric: MetricRow
    runs: int
    by_model: dict[str, LeaderboardRow]


def standings(selection: Selection, wanted: Sequence[object]) -> Standings:
    rows = leaderboard.of_selection(selection, leaderboard.Request(list(wanted[:1]), per_model="latest"))
    metric = rows.metrics[selection.metrics(wanted[:1])[0].name]
    return Standings(selection.version, metric, len(selection.runs), {row.model: row for row in rows})


def models_of(datasets: Sequence[Standings]) -> list[str]:
    """Those with a score on the most datasets first; of those with the same datasets, the better placed."""
    ranks: dict[str, dict[int, int]] = {model: {} for each in datasets for model in each.by_model}
    for number, each in enumerate(datasets):
        for model, row in each.by_model.items():
            if row.rank:
                ranks[model][number] = row.rank
    return sorted(ranks, key=lambda m: (-len(ranks[m]), list(ranks[m]), sum(ranks[m].values()), m))
