"""A run's value, standard error and interval on each metric and slice."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from msgspec import Struct

from evalstore.db.catalog import Run
from evalstore.db.views import among
from evalstore.scoring import live
from evalstore.scoring.slicing import WHOLE, Slicing, define_chosen_items, slice_name, slice_order
from evalstore.scoring.sources import ScoreSource, can_compute
from evalstore.scoring.stats import intervals
from evalstore.tasks.metric import Metric

# Keeps the memory of one statement bounded, however many runs there are.
ROWS_AT_ONCE = 4_000_000


class Score(Struct):
    """The fields up to `merit` are the columns of `es_run_scores`."""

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
    merit: float | None = None  # higher is better, and values that differ only by rounding are equal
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
                    score.merit = merit_of(score.value, metric)
                elif not (metric.is_custom and run.location):  # no rescore could give that one
                    score.pending = n > 0 and not can_compute(run, metric) and not source.is_stored(run, metric)
                of_slice[run.run_id, metric.metric_id] = score
    return result


def merit_of(value: float, metric: Metric) -> float:
    rounded = float(f"{value:.12g}")
    return 0 - rounded if metric.lower_is_better else rounded


def batches(runs: Sequence[Run], items: int, share_of_predictions: float = 1) -> Iterator[list[Run]]:
    batch: list[Run] = []
    rows = 0.0
    for run in sorted(runs, key=lambda run: run.run_id):
        size = max(items, run.prediction_count * share_of_predictions)
        if batch and rows + size > ROWS_AT_ONCE:
            yield batch
            batch, rows = [], 0
        batch.append(run)
        rows += size
    if batch:
        yield batch


def _group_sizes(source: ScoreSource, slicing: Slicing) -> Counter[tuple[str | None, bool]]:
    query = live.scoped_query(source.version, [])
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
