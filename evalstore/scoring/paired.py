"""Lines up several runs' item scores, and tests the differences between them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from evalstore.db.catalog import Run
from evalstore.db.query import relation
from evalstore.scoring.item_scores import (
    SCORE_COLUMNS,
    batches,
    scoped_query,
)
from evalstore.scoring.slicing import Slicing, define_chosen_items, slice_name
from evalstore.scoring.stats import bootstrap
from evalstore.scoring.stats.paired import Difference, Floats, Integers, paired_test
from evalstore.scoring.summaries import Score, ScoreSource
from evalstore.tasks.metric import Metric


class PairedScores:
    """The item scores of some runs on one metric and slice. Only ask about runs whose value is defined."""

    def __init__(self, metric: Metric, item_truth_ids: Integers, clusters: Integers) -> None:
        self.metric = metric
        self.item_truth_ids = item_truth_ids  # in the truth file's order
        # Numbered by first appearance, so that a bootstrap's draws do not depend on the store's history.
        self.clusters: Integers = np.unique(clusters, return_inverse=True)[1]
        self.values: dict[int, Floats] = {}
        self.answered: dict[int, np.typing.NDArray[np.bool_]] = {}
        self._parts: dict[int, bootstrap.Parts] = {}
        self._resampled: dict[int, Floats] = {}

    def add(self, run_id: int, rows: dict[str, np.typing.NDArray[np.float64]]) -> None:
        """Lines up a run's rows of `counted_scores` with the items."""
        order = np.argsort(self.item_truth_ids)
        places = order[np.searchsorted(self.item_truth_ids, rows["item_truth_id"], sorter=order)]
        self.values[run_id] = np.full(len(order), np.nan)
        self.values[run_id][places] = rows["value"]
        self.answered[run_id] = np.zeros(len(order), dtype=bool)
        self.answered[run_id][places] = rows["answered"]
        if self.metric.is_pooled:
            self._parts[run_id] = bootstrap.Parts(self.clusters[places], rows["bucket"], rows["value"], rows["weight"])

    def test(self, a: Run, b: Run, score_a: Score, score_b: Score) -> Difference | None:
        """Tests run `b` against run `a`: by bootstrap on a pooled metric, else on the paired item scores."""
        if score_a.value is None or score_b.value is None:
            return None
        if self.metric.is_pooled:
            return bootstrap.bootstrap_test(score_b.value - score_a.value, self._resample(a), self._resample(b))
        first, second = self.values[a.run_id], self.values[b.run_id]
        low, high = self.metric.range or self.metric.bounds(
            min(first.min(), second.min()), max(first.max(), second.max())
        )
        return paired_test(first, second, self.clusters, high - low)

    def fill_interval(self, run: Run, score: Score) -> None:
        """Gives a metric that is no mean the interval that ingest left out."""
        resampled = self._resample(run) if self.metric.is_pooled and score.value is not None else None
        if resampled is not None and (spread := bootstrap.spread_of(resampled)):
            score.stderr, (score.ci_low, score.ci_high) = spread

    def _resample(self, run: Run) -> Floats | None:
        clusters = int(self.clusters.max()) + 1
        if clusters > 1 and not self._resampled:
            results = bootstrap.resample(self.metric.summary, list(self._parts.values()), clusters)
            self._resampled = dict(zip(self._parts, results, strict=True))
        return self._resampled.get(run.run_id)


def paired_scores(
    source: ScoreSource, runs: Sequence[Run], metric: Metric, slicing: Slicing
) -> dict[str | None, PairedScores]:
    """Reads the runs' item scores on the metric, for each slice that has items."""
    query = scoped_query(source.version, [])
    items = define_chosen_items(query, source.version, slicing).c
    select = sa.select(items.item_truth_id, items.cluster_number, items.has_answer, items.slice).order_by(items.place)
    members: dict[str | None, list[tuple[int, int]]] = {}
    for item_truth_id, cluster, has_answer, name in source.session.rows(query.statement(select)):
        if metric.has_answer in (None, has_answer):
            members.setdefault(slice_name(name), []).append((item_truth_id, cluster))
    result = {name: PairedScores(metric, *np.array(rows, dtype=np.intp).T) for name, rows in members.items()}
    scores = relation("counted_scores", *SCORE_COLUMNS).c
    select = sa.select(scores.run_id, scores.item_truth_id, scores.value, scores.answered)
    if metric.is_pooled:
        lowest = sa.cast(sa.literal_column("'-inf'"), sa.DOUBLE_PRECISION)
        select = select.add_columns(sa.func.coalesce(scores.bucket, lowest).label("bucket"), scores.weight)
    for batch in batches(list({run.run_id: run for run in runs}.values()), source.version.n):
        columns = source.session.arrays(source.query(batch, [metric], slicing).statement(select))
        for paired in result.values():
            in_slice = np.flatnonzero(np.isin(columns["item_truth_id"], paired.item_truth_ids))
            by_run = in_slice[np.argsort(columns["run_id"][in_slice], kind="stable")]
            run_ids, starts = np.unique(columns["run_id"][by_run], return_index=True)
            for run_id, rows in zip(run_ids, np.split(by_run, starts[1:]), strict=False):
                paired.add(int(run_id), {name: column[rows] for name, column in columns.items()})
    return result
