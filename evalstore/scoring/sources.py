"""Gathers item scores for a read: stored ones where the store has them, and computed ones otherwise."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from evalstore.db.catalog import Run, Version
from evalstore.db.query import Query
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.scoring import live
from evalstore.scoring.slicing import Slicing, define_chosen_items
from evalstore.tasks.metric import Metric

_CUSTOM_COLUMNS = {"run_id": "integer", "item_truth_id": "integer", "value": "double precision", "answered": "boolean"}


def item_metrics(metrics: Iterable[Metric]) -> list[Metric]:
    return list({metric.item_metric.metric_id: metric.item_metric for metric in metrics}.values())


def can_compute(run: Run, metric: Metric) -> bool:
    """Not where the predictions lie outside the store, nor for a Python metric known only by its name."""
    return run.location is None and (metric.origin != "python" or metric.function is not None)


class ScoreSource:
    """One command's access to the item scores of a version."""

    def __init__(self, session: Session, version: Version) -> None:
        self.session, self.version = session, version
        self._stored: dict[int, set[int]] = {}
        self._custom: dict[tuple[int, int], list[tuple[int, float, bool]]] = {}

    def assume_stored(self, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
        """For a writer that has just stored these item scores, and has yet to summarise them."""
        for metric in item_metrics(metrics):
            self._stored[metric.metric_id] = {run.run_id for run in runs}

    def is_stored(self, run: Run, metric: Metric) -> bool:
        metric_id = metric.item_metric.metric_id
        if metric_id not in self._stored:
            self._stored[metric_id] = set(
                self.session.column(
                    "select run_id from es_run_scores"
                    f" where version_id = {self.version.version_id} and metric_id = {metric_id}"
                )
            )
        return run.run_id in self._stored[metric_id]

    def query(self, runs: Sequence[Run], metrics: Sequence[Metric], slicing: Slicing) -> Query:
        """A query in which the steps that follow `counted_scores` can be read."""
        selects, computed = [], {}
        for metric in item_metrics(metrics):
            to_compute = [run for run in runs if can_compute(run, metric) and not self.is_stored(run, metric)]
            stored = {run.run_id for run in runs} - {run.run_id for run in to_compute}
            if stored or not to_compute:
                rows = f"{among('run_id', stored)} and metric_id = {metric.metric_id}"
                selects.append(f"select {live.SCORE_COLUMNS} from es_item_scores where {rows}")
            if to_compute:
                computed[metric.metric_id] = (metric, to_compute)
        in_views = [(metric, some_runs) for metric, some_runs in computed.values() if not metric.is_custom]
        live_runs = list({run.run_id: run for _, some_runs in in_views for run in some_runs}.values())
        query = live.scoped_query(self.version, live_runs)
        if in_views:
            query.define("live_scores", live.item_scores(query, [metric for metric, _ in in_views], live_runs))
            wanted = " or ".join(
                f"(metric_id = {metric.metric_id} and {among('run_id', (run.run_id for run in some_runs))})"
                for metric, some_runs in in_views
            )
            selects.append(f"select {live.SCORE_COLUMNS} from live_scores where {wanted}")
        selects += [self._custom_select(query, *pair) for pair in computed.values() if pair[0].is_custom]
        query.define("item_scores", "\nunion all\n".join(selects))
        query.define("wanted_metrics", "\nunion all\n".join(map(_wanted_row, metrics)))
        define_chosen_items(query, self.version, slicing)
        return query

    def custom_scores(self, metric: Metric, runs: Sequence[Run]) -> list[tuple[int, int, float, bool]]:
        """Run id, item truth id, value and answered. A user's code runs once for each run, however often it is asked."""
        from evalstore.scoring import custom

        fresh = [run for run in runs if (run.run_id, metric.metric_id) not in self._custom]
        for run, scores in custom.item_scores(self.session, self.version, fresh, metric):
            self._custom[run.run_id, metric.metric_id] = scores
        return [(run.run_id, *score) for run in runs for score in self._custom[run.run_id, metric.metric_id]]

    def _custom_select(self, query: Query, metric: Metric, runs: Sequence[Run]) -> str:
        rows = self.custom_scores(metric, runs)
        columns = {name: [row[index] for row in rows] for index, name in enumerate(_CUSTOM_COLUMNS)}
        given = self.session.literal_table(_CUSTOM_COLUMNS, columns, query.bind)
        selected = f"run_id, {metric.metric_id} as metric_id, item_truth_id, value, answered, {live.NO_PARTS}"
        return f"select {selected} from ({given}) g"


def _wanted_row(metric: Metric) -> str:
    has_answer = "null" if metric.has_answer is None else str(metric.has_answer)
    return (
        f"select {metric.metric_id} as metric_id, {metric.item_metric.metric_id} as item_metric_id,"
        f" cast({has_answer} as boolean) as has_answer"
    )
