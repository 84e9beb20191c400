"""A run's value, standard error and interval on each metric and slice."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

from msgspec import Struct

from evalstore.db.catalog import Run, Version
from evalstore.db.query import Query
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.scoring.item_scores import (
    NO_PARTS,
    SCORE_COLUMNS,
    batches,
    item_metrics,
    scoped_query,
    select_item_scores,
)
from evalstore.scoring.slicing import WHOLE, Slicing, define_chosen_items, slice_name, slice_order
from evalstore.scoring.stats import intervals
from evalstore.tasks.metric import Metric


class Score(Struct):
    """The fields up to `sort_key` are the columns of `es_run_scores`."""

    n: int
    clusters: int = 0
    is_binary: bool = False
    value: float | None = None
    total: float | None = None
    answered: int | None = None
    stderr: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    threshold: float | None = None
    sort_key: float | None = None  # higher is better, and values that differ only by rounding are equal
    pending: bool = False


STORED_FIELDS = Score.__struct_fields__[:-1]

# By slice, in order, and then by run id and metric id.
Scores: TypeAlias = dict[str | None, dict[tuple[int, int], Score]]


def scores(source: ScoreSource, runs: Sequence[Run], metrics: Sequence[Metric], slicing: Slicing = WHOLE) -> Scores:
    """Stored run scores where they answer the question, and computed ones otherwise."""
    if slicing:
        return computed_scores(source, runs, metrics, slicing)
    rows = source.session.rows(
        f"select run_id, metric_id, {', '.join(STORED_FIELDS)} from es_run_scores"
        f" where version_id = {source.version.version_id} and {among('metric_id', (m.metric_id for m in metrics))}"
        f" and {among('run_id', (run.run_id for run in runs))}"
    )
    found = {(row[0], row[1]): Score(*row[2:]) for row in rows}
    lacking = [(run, metric) for run in runs for metric in metrics if (run.run_id, metric.metric_id) not in found]
    if lacking:
        some_runs = list({run.run_id: run for run, _ in lacking}.values())
        some_metrics = list({metric.metric_id: metric for _, metric in lacking}.values())
        found = computed_scores(source, some_runs, some_metrics, WHOLE)[None] | found
    return {None: found}


def computed_scores(source: ScoreSource, runs: Sequence[Run], metrics: Sequence[Metric], slicing: Slicing) -> Scores:
    sizes = _group_sizes(source, slicing)
    names = sorted({name for name, _ in sizes}, key=slice_order) if slicing.by else [None]
    rows: dict[tuple[int, int, str | None], Any] = {}
    mean_step = "clustered_mean_scores" if source.version.clustered else "mean_scores"
    for step, pooled in ((mean_step, False), ("pooled_scores", True)):
        some = [metric for metric in metrics if metric.is_pooled == pooled and metric.summary != "size"]
        all_stored = all(source.is_stored(run, metric) for metric in some for run in runs)
        for batch in batches(runs, source.version.n, 0 if all_stored else 1) if some else ():
            query = source.query(batch, some, slicing)
            for row in source.session.rows(query.sql(f"select * from {step}"), **query.params):
                rows[row.run_id, row.metric_id, slice_name(row.slice)] = row
    result: Scores = {name: {} for name in names}
    for name, of_slice in result.items():
        for metric in metrics:
            n = sum(sizes[name, flag] for flag in (True, False) if metric.has_answer in (None, flag))
            for run in runs:
                score = _score(metric, n, rows.get((run.run_id, metric.metric_id, name)))
                if score.value is not None:
                    score.sort_key = sort_key_of(score.value, metric)
                elif not (metric.is_custom and run.location):  # no rescore could give that one
                    score.pending = n > 0 and not can_compute(run, metric) and not source.is_stored(run, metric)
                of_slice[run.run_id, metric.metric_id] = score
    return result


def sort_key_of(value: float, metric: Metric) -> float:
    rounded = float(f"{value:.12g}")
    return 0 - rounded if metric.lower_is_better else rounded


def _group_sizes(source: ScoreSource, slicing: Slicing) -> Counter[tuple[str | None, bool]]:
    query = scoped_query(source.version, [])
    define_chosen_items(query, source.version, slicing)
    statement = query.sql("select slice, has_answer, count(*) from chosen_items group by slice, has_answer")
    return Counter({(slice_name(row[0]), row[1]): row[2] for row in source.session.rows(statement, **query.params)})


def _score(metric: Metric, n: int, row: Any) -> Score:
    if metric.summary == "size":
        return Score(n, value=float(n), total=float(n))
    if row is None:
        return Score(n, answered=None if n else 0)
    if row.n != n:
        # Some item has no score, so any value would be over a denominator that the truth did not decide.
        return Score(n, answered=int(row.answered) if metric.lower_is_better else None)
    answered, total = int(row.answered), float(row.total)
    if metric.is_pooled:
        value = getattr(row, metric.summary)
        score = Score(n, value=None if value is None else float(value), answered=answered)
        if metric.summary == "best":
            score.threshold = row.threshold
        elif metric.name == "precision":
            score.n, score.total = round(row.weight), total
            score.answered = score.n
        return score
    if metric.summary == "sum":
        return Score(n, value=total, total=total, answered=answered)
    score = Score(n, int(row.clusters), row.fractional == 0, total / n, total, answered)
    # Equal scores have no spread, whatever rounding left of it.
    score.stderr = intervals.standard_error(row.spread if row.lowest < row.highest else 0, n, score.clusters)
    if score.stderr is not None:
        bounds = metric.bounds(row.lowest, row.highest)
        interval = intervals.mean_interval(total / n, score.stderr, n, score.clusters, score.is_binary, bounds)
        score.ci_low, score.ci_high = interval
    return score


def differs(value: float, reported: float) -> bool:
    """Some harnesses keep their figures in single precision."""
    return abs(value - reported) > 1e-6 * max(1, abs(reported))


_CUSTOM_COLUMNS = {"run_id": "integer", "item_truth_id": "integer", "value": "double precision", "answered": "boolean"}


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
                selects.append(f"select {SCORE_COLUMNS} from es_item_scores where {rows}")
            if to_compute:
                computed[metric.metric_id] = (metric, to_compute)
        in_views = [(metric, some_runs) for metric, some_runs in computed.values() if not metric.is_custom]
        live_runs = list({run.run_id: run for _, some_runs in in_views for run in some_runs}.values())
        query = scoped_query(self.version, live_runs)
        if in_views:
            query.define("computed_scores", select_item_scores(query, [metric for metric, _ in in_views], live_runs))
            wanted = " or ".join(
                f"(metric_id = {metric.metric_id} and {among('run_id', (run.run_id for run in some_runs))})"
                for metric, some_runs in in_views
            )
            selects.append(f"select {SCORE_COLUMNS} from computed_scores where {wanted}")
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
        selected = f"run_id, {metric.metric_id} as metric_id, item_truth_id, value, answered, {NO_PARTS}"
        return f"select {selected} from ({given}) g"


def _wanted_row(metric: Metric) -> str:
    has_answer = "null" if metric.has_answer is None else str(metric.has_answer)
    return (
        f"select {metric.metric_id} as metric_id, {metric.item_metric.metric_id} as item_metric_id,"
        f" cast({has_answer} as boolean) as has_answer"
    )
