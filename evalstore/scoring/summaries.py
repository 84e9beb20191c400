"""Gathers item scores, stored or computed, and summarises them as each run's value and interval."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias, cast

import sqlalchemy as sa
from msgspec import Struct

from evalstore.db import schema
from evalstore.db.catalog import Run, Version
from evalstore.db.query import Query, Select, select_all, with_ids
from evalstore.db.session import Session
from evalstore.scoring.exclusions import Exclusions
from evalstore.scoring.item_scores import (
    batches,
    define_computed_scores,
    item_metrics,
    rows_of,
    scoped_query,
    select_scores,
)
from evalstore.scoring.slicing import WHOLE, Slicing, define_chosen_items, slice_name, slice_order
from evalstore.scoring.stats import intervals
from evalstore.tasks.metric import Metric


class Score(Struct):
    """A run's result on one metric and slice. All fields but `pending` are the columns of `es_run_scores`."""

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
    excluded: int = 0  # items that are outside `n`,
    excluded_digest: int = 0  # and a number that is equal where they are the same ones
    is_share: bool = True  # whether every item score lies from 0 to 1
    pending: bool = False

    @property
    def items(self) -> tuple[int, int]:
        """Equal for scores over the same items of a version, and less for a score over more items."""
        return self.excluded, self.excluded_digest


STORED_FIELDS = Score.__struct_fields__[:-1]

# By slice, in order, and then by run id and metric id.
Scores: TypeAlias = dict[str | None, dict[tuple[int, int], Score]]


# What a user's metric gives for an item.
CUSTOM_COLUMNS = {"run_id": "integer", "item_truth_id": "integer", "value": "double precision", "answered": "boolean"}


def can_compute(run: Run, metric: Metric) -> bool:
    """Whether the store can score the run: not an external one, nor on a Python metric known only by its name."""
    return run.location is None and (metric.origin != "python" or metric.function is not None)


class ScoreSource:
    """Gives one command a version's item scores: stored ones where the store has them, else computed ones."""

    def __init__(self, session: Session, version: Version) -> None:
        self.session, self.version = session, version
        self.exclusions = Exclusions(session, version)
        self._stored: dict[int, set[int]] = {}
        self._custom: dict[tuple[int, int], list[tuple[int, float, bool]]] = {}

    def assume_stored(self, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
        """Takes these item scores as stored, for a writer that has yet to summarise them."""
        for metric in item_metrics(metrics):
            self._stored[metric.metric_id] = {run.run_id for run in runs}

    def is_stored(self, run: Run, metric: Metric) -> bool:
        """Whether the store has the run's item scores on this metric and version."""
        metric_id = metric.item_metric.metric_id
        if metric_id not in self._stored:
            rows = with_ids(schema.run_scores, version_id=self.version.version_id, metric_id=metric_id)
            self._stored[metric_id] = set(self.session.column(sa.select(schema.run_scores.c.run_id).where(rows)))
        return run.run_id in self._stored[metric_id]

    def query(self, runs: Sequence[Run], metrics: Sequence[Metric], slicing: Slicing) -> Query:
        """Builds a query in which `counted_scores`, and the steps that read it, hold these scores."""
        selects, in_views, by_users = [], [], []
        for metric in item_metrics(metrics):
            to_compute = [run for run in runs if can_compute(run, metric) and not self.is_stored(run, metric)]
            stored = {run.run_id for run in runs} - {run.run_id for run in to_compute}
            if stored or not to_compute:
                rows = with_ids(schema.item_scores, run_id=stored, metric_id=metric.metric_id)
                selects.append(select_scores(schema.item_scores).where(rows))
            if to_compute and metric.is_custom:
                by_users.append((metric, to_compute))
            elif to_compute:
                in_views.append((metric, to_compute))
        runs_in_views = list({run.run_id: run for _, some in in_views for run in some}.values())
        query = scoped_query(self.version, runs_in_views)
        if in_views:
            computed = define_computed_scores(query, [metric for metric, _ in in_views], runs_in_views)
            wanted = (rows_of(computed, some, [metric]) for metric, some in in_views)
            selects.append(select_scores(computed).where(sa.or_(*wanted)))
        for number, (metric, some) in enumerate(by_users):
            scores = self.custom_scores(metric, some)
            columns = {name: [score[index] for score in scores] for index, name in enumerate(CUSTOM_COLUMNS)}
            given = query.define_rows(f"custom_scores_{number}", self.session, CUSTOM_COLUMNS, columns)
            selects.append(select_scores(given, metric_id=metric.metric_id))
        fresh = [*runs_in_views, *(run for _, some in by_users for run in some)]
        found = query.define("found_scores", sa.union_all(*selects))
        asked = self.exclusions.only_asked(query, list({run.run_id: run for run in fresh}.values()), found)
        query.define("item_scores", sa.select(asked))
        query.define("wanted_metrics", sa.union_all(*map(_wanted_row, metrics)))
        define_chosen_items(query, self.session, self.version, slicing)
        return query

    def custom_scores(self, metric: Metric, runs: Sequence[Run]) -> list[tuple[int, int, float, bool]]:
        """Computes a user's metric as rows of CUSTOM_COLUMNS, once for each run however often it is asked."""
        from evalstore.scoring import custom

        fresh = [run for run in runs if (run.run_id, metric.metric_id) not in self._custom]
        for run, scores in custom.item_scores(self.session, self.version, fresh, metric):
            self._custom[run.run_id, metric.metric_id] = scores
        return [(run.run_id, *score) for run in runs for score in self._custom[run.run_id, metric.metric_id]]


def _wanted_row(metric: Metric) -> Select:
    """Selects the metric's row of `wanted_metrics`, which sql/steps/counted_scores.sql reads."""
    return sa.select(
        sa.literal(metric.metric_id).label("metric_id"),
        sa.literal(metric.item_metric.metric_id).label("item_metric_id"),
        sa.cast(metric.has_answer, sa.Boolean).label("has_answer"),
    )


def scores(source: ScoreSource, runs: Sequence[Run], metrics: Sequence[Metric], slicing: Slicing = WHOLE) -> Scores:
    """Gives the runs' scores: stored run scores where they answer the question, and computed ones otherwise."""
    if slicing:
        return computed_scores(source, runs, metrics, slicing)
    table = schema.run_scores
    rows = source.session.rows(
        sa.select(*table.c["run_id", "metric_id", *STORED_FIELDS]).where(
            rows_of(table, runs, metrics, version_id=source.version.version_id)
        )
    )
    found = {(row[0], row[1]): Score(*row[2:]) for row in rows}
    lacking = [(run, metric) for run in runs for metric in metrics if (run.run_id, metric.metric_id) not in found]
    if lacking:
        some_runs = list({run.run_id: run for run, _ in lacking}.values())
        some_metrics = list({metric.metric_id: metric for _, metric in lacking}.values())
        found = computed_scores(source, some_runs, some_metrics, WHOLE)[None] | found
    return {None: found}


def computed_scores(source: ScoreSource, runs: Sequence[Run], metrics: Sequence[Metric], slicing: Slicing) -> Scores:
    """Summarises the runs' item scores on each metric and slice, without reading any stored run score's value."""
    sizes = _group_sizes(source, slicing)
    names = sorted({name for name, _ in sizes}, key=slice_order) if slicing.by else [None]
    rows: dict[tuple[int, int, str | None], Any] = {}
    mean_step = "clustered_mean_scores" if source.version.clustered else "mean_scores"
    for step, pooled in ((mean_step, False), ("pooled_scores", True)):
        some = [metric for metric in metrics if metric.is_pooled == pooled and metric.summary != "size"]
        all_stored = all(source.is_stored(run, metric) for metric in some for run in runs)
        for batch in batches(runs, source.version.n, 0 if all_stored else 1) if some else ():
            query = source.query(batch, some, slicing)
            for row in source.session.rows(query.statement(select_all(step))):
                rows[row.run_id, row.metric_id, slice_name(row.slice)] = row
    result: Scores = {name: {} for name in names}
    excluded: dict[int | None, _Excluded] = {}
    for metric in metrics:
        if (key := source.exclusions.leaving_metric(runs, metric)) not in excluded:
            excluded[key] = _excluded(source, runs, metric, slicing)
        flags = [flag for flag in (True, False) if metric.has_answer in (None, flag)]
        for name, of_slice in result.items():
            size = sum(sizes[name, flag] for flag in flags)
            for run in runs:
                groups = [excluded[key].get((run.run_id, name, flag), (0, 0)) for flag in flags]
                count, digest = map(sum, zip(*groups, strict=True))
                n = size - count
                score = _score(metric, n, rows.get((run.run_id, metric.metric_id, name)))
                score.excluded, score.excluded_digest = count, digest
                if score.value is not None:
                    score.sort_key = sort_key_of(score.value, metric)
                elif not (metric.is_custom and run.location):  # no rescore could score that run
                    score.pending = n > 0 and not can_compute(run, metric) and not source.is_stored(run, metric)
                of_slice[run.run_id, metric.metric_id] = score
    return result


def sort_key_of(value: float, metric: Metric) -> float:
    """Rounds a value so that equal scores compare equal, and negates a loss so that higher is better."""
    rounded = float(f"{value:.12g}")
    return 0 - rounded if metric.lower_is_better else rounded


def _group_sizes(source: ScoreSource, slicing: Slicing) -> Counter[tuple[str | None, bool]]:
    """Counts the chosen items by slice, and by whether they have an answer."""
    query = scoped_query(source.version, [])
    items = define_chosen_items(query, source.session, source.version, slicing)
    groups = items.c.slice, items.c.has_answer
    rows = source.session.rows(query.statement(sa.select(*groups, sa.func.count()).group_by(*groups)))
    return Counter({(slice_name(name), has_answer): count for name, has_answer, count in rows})


# The count and the digest of excluded items, by run id, slice and whether they have an answer.
_Excluded: TypeAlias = dict[tuple[int, str | None, bool], tuple[int, int]]


def _excluded(source: ScoreSource, runs: Sequence[Run], metric: Metric, slicing: Slicing) -> _Excluded:
    """Counts the chosen items that are outside each run's `n`. A digest is the sum of a hash of each."""
    result: _Excluded = {}
    for batch in batches(runs, source.version.n, 0):
        if found := source.exclusions.query(batch, metric):
            query, excluded = found
            chosen = define_chosen_items(query, source.session, source.version, slicing)
            items = query.define(
                "named_items", sa.select(chosen, sa.cast(chosen.c.item_truth_id, sa.String).label("name"))
            )
            groups = excluded.c.run_id, items.c.slice, items.c.has_answer
            select = sa.select(
                *groups, sa.func.count(), sa.func.sum(source.session.as_integer(cast("Any", items.c.name)))
            )
            select = select.join_from(excluded, items, excluded.c.item_truth_id == items.c.item_truth_id)
            for run_id, name, flag, count, digest in source.session.rows(query.statement(select.group_by(*groups))):
                result[run_id, slice_name(name), flag] = count, int(digest)
    return result


def _score(metric: Metric, n: int, row: Any) -> Score:
    """Makes a score over `n` items from a row of the step that summarises the metric, if it gave one."""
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
        elif metric.summary == "peak":
            score.threshold = row.peak_threshold
        elif metric.n_is_weight:
            score.n, score.total = round(row.weight), total
            score.answered = score.n
        return score
    if metric.summary == "sum":
        return Score(n, value=total, total=total, answered=answered)
    score = Score(n, int(row.clusters), row.fractional == 0, total / n, total, answered)
    score.is_share = row.lowest >= 0 and row.highest <= 1
    # Equal scores have no spread, whatever rounding left of it.
    score.stderr = intervals.standard_error(row.spread if row.lowest < row.highest else 0, n, score.clusters)
    if score.stderr is None:
        return score
    if score.is_binary and score.clusters == n:
        score.ci_low, score.ci_high = intervals.proportion_interval(round(total), n)
    else:
        seen = row.lowest, row.highest
        bounds = (0, 1) if score.is_binary else metric.bounds(*seen)
        degrees, effective = score.clusters - 1, n * n / float(row.size_squares)
        score.ci_low, score.ci_high = intervals.mean_interval(total / n, score.stderr, degrees, effective, seen, bounds)
    return score


def differs(value: float, reported: float) -> bool:
    """Whether a value is not the harness's reported one, which may have been kept in single precision."""
    return abs(value - reported) > 1e-6 * max(1, abs(reported))
