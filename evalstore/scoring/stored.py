"""Stores scores. Versions share the item scores of the item truths that they share, so only the rest are computed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import sqlalchemy as sa
from msgspec import Struct

from evalstore.db import catalog, schema
from evalstore.db.catalog import Dataset, Run, Version
from evalstore.db.database import Database
from evalstore.db.query import Select, with_ids
from evalstore.db.session import Session
from evalstore.errors import InputError, StoreError
from evalstore.scoring.item_scores import (
    batches,
    define_computed_scores,
    item_metrics,
    item_truths_of,
    rows_of,
    scoped_query,
)
from evalstore.scoring.metric_catalog import MetricCatalog
from evalstore.scoring.slicing import WHOLE
from evalstore.scoring.summaries import CUSTOM_COLUMNS, STORED_FIELDS, Score, ScoreSource, computed_scores
from evalstore.tasks.metric import Metric

Progress = Callable[[str, int, int], None]


class Work(Struct):
    """Runs to score with these item metrics, on the item truths of a version that `base` lacks."""

    base: int | None  # the newest version on which they are already scored
    metrics: list[Metric]
    runs: list[Run]


class Planner:
    """Works out which item scores the runs lack on these versions, for the store or Spark to compute."""

    def __init__(
        self, session: Session, versions: Sequence[Version], runs: Sequence[Run], *, afresh: bool = False
    ) -> None:
        """`afresh` disregards stored scores."""
        self._scored_on: dict[tuple[int, int], set[int]] = defaultdict(set)
        if afresh:
            return
        table = schema.run_scores
        # Of the other versions only the newest matters, so they make one group.
        if_planned = sa.case((with_ids(table, version_id=(each.version_id for each in versions)), table.c.version_id))
        for run_id, metric_id, version_id in session.rows(
            sa.select(table.c.run_id, table.c.metric_id, sa.func.max(table.c.version_id))
            .where(with_ids(table, run_id=(run.run_id for run in runs)))
            .group_by(table.c.run_id, table.c.metric_id, if_planned)
        ):
            self._scored_on[run_id, metric_id].add(version_id)

    def work(self, version: Version, runs: Sequence[Run], metrics: Sequence[Metric]) -> list[Work]:
        """Groups the scores that are lacking on the version by their base, and from then on counts them as done."""
        metrics = item_metrics(metrics)
        groups: dict[tuple[int | None, tuple[int, ...]], list[Run]] = defaultdict(list)
        for run in runs:
            by_base = defaultdict(list)
            for index, metric in enumerate(metrics):
                scored_on = self._scored_on[run.run_id, metric.metric_id]
                if version.version_id not in scored_on:
                    by_base[max(scored_on, default=None)].append(index)
                    scored_on.add(version.version_id)
            for base, indexes in by_base.items():
                groups[base, tuple(indexes)].append(run)
        return [Work(base, [metrics[index] for index in indexes], some) for (base, indexes), some in groups.items()]


def due_on(version: Version, runs: Sequence[Run]) -> list[Run]:
    """Lists the runs due to be scored on the version: it is the one they answer, or was the newest since ingest."""
    key = version.version_id
    return [run for run in runs if run.location is None and (key == run.version_id or key >= run.newest_version_id)]


def store_logged(session: Session, dataset: Dataset, progress: Progress) -> None:
    """Scores again, on every version, the runs that lost a logged metric's scores when its direction was set."""
    logged, scores, metrics = schema.logged_metrics.c, schema.run_scores.c, schema.metrics
    own = sa.select(metrics.c.metric_id).where(with_ids(metrics, dataset_id=dataset.dataset_id))
    due = sa.select(logged.run_id, logged.metric_id).where(logged.metric_id.in_(own))
    found = sa.select(scores.run_id, scores.metric_id).where(scores.metric_id.in_(own))
    if session.rows(due.limit(1)) and session.rows(sa.except_(due, found).limit(1)):
        runs = catalog.runs_of(session, dataset, with_retracted=True)
        for version in catalog.versions_of(session, dataset):
            store_defaults(session, version, due_on(version, runs), progress)


def store_defaults(session: Session, version: Version, runs: Sequence[Run], progress: Progress) -> None:
    """Stores each run's default metrics, and the dataset's kept ones, where they are lacking. SQL metrics follow."""
    metric_catalog = MetricCatalog(session, version.dataset)
    for metrics, alike in metric_catalog.by_defaults([run for run in runs if run.location is None], version):
        store(session, version, alike, [metric_catalog.register(metric) for metric in metrics], progress)
    if runs and any(row.origin == "sql" for row in metric_catalog.rows):
        session.after_commit[version.version_id] = partial(keep_current, version=version)


def store(
    session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric], progress: Progress
) -> None:
    """Stores the item and run scores that are lacking, of registered metrics that views define. No run is external."""
    if not runs or not metrics:
        return
    source = ScoreSource(session, version)
    for work in Planner(session, [version], runs).work(version, runs, metrics):
        item_truths, done = _prepare(session, version, work), 0
        for batch in batches(work.runs, item_truths, item_truths / version.n) if item_truths else ():
            progress("Scoring", done, len(work.runs))
            query = scoped_query(version, batch, work.base)
            scores = source.exclusions.only_asked(query, batch, define_computed_scores(query, work.metrics, batch))
            # In this order they compress to a few bits each, and a read of one run skips the others' blocks.
            select = sa.select(scores).order_by(scores.c.run_id, scores.c.metric_id, scores.c.item_truth_id)
            session.execute(query.statement(select, into=schema.item_scores))
            done += len(batch)
        progress("Scoring", len(work.runs), len(work.runs))
    _summarise(source, runs, metrics)


def store_summaries(session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
    """Stores the run scores that are lacking, from item scores that are stored for all of the version."""
    source = ScoreSource(session, version)
    source.exclusions.delete_unasked_scores(runs)
    _summarise(source, runs, metrics)


def _summarise(source: ScoreSource, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
    session, version = source.session, source.version
    metrics = list({metric.metric_id: metric for metric in (*metrics, *item_metrics(metrics))}.values())
    table = schema.run_scores
    select = sa.select(table.c.run_id, table.c.metric_id)
    rows = session.rows(select.where(with_ids(table, version_id=version.version_id, run_id=(r.run_id for r in runs))))
    present = set(map(tuple, rows))
    runs = [run for run in runs if any((run.run_id, metric.metric_id) not in present for metric in metrics)]
    if not runs:
        return
    source.assume_stored(runs, metrics)
    scores = computed_scores(source, runs, metrics, WHOLE)[None]
    insert_run_scores(session, version, {key: score for key, score in scores.items() if key not in present})


def insert_run_scores(session: Session, version: Version, scores: Mapping[tuple[int, int], Score]) -> None:
    """Stores scores that are given by run id and metric id."""
    session.insert(
        schema.run_scores,
        (
            {"version_id": version.version_id, "run_id": run_id, "metric_id": metric_id}
            | {name: getattr(score, name) for name in STORED_FIELDS}
            for (run_id, metric_id), score in scores.items()
        ),
    )


def summarise_again(session: Session, version: Version, runs: Sequence[Run], metric: Metric) -> None:
    """Replaces the run scores that these runs have on the version, from their stored item scores."""
    rows = rows_of(schema.run_scores, runs, [metric], version_id=version.version_id)
    if had := set(session.column(sa.select(schema.run_scores.c.run_id).where(rows))):
        delete_run_scores(session, version, runs, [metric])
        store_summaries(session, version, [run for run in runs if run.run_id in had], [metric])


def forget(session: Session, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
    """Deletes these item and run scores on every version."""
    for table in (schema.item_scores, schema.run_scores):
        session.execute(sa.delete(table).where(rows_of(table, runs, metrics)))


def delete_run_scores(session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
    """Deletes these run scores on one version, and keeps their item scores."""
    table = schema.run_scores
    session.execute(sa.delete(table).where(rows_of(table, runs, metrics, version_id=version.version_id)))


def delete_item_scores(session: Session, version: Version, work: Work) -> None:
    """Deletes any of the item scores that the work would make on the version."""
    table = schema.item_scores
    in_version = table.c.item_truth_id.in_(item_truths_of(version.version_id, work.base))
    session.execute(sa.delete(table).where(rows_of(table, work.runs, work.metrics), in_version))


def _prepare(session: Session, version: Version, work: Work) -> int:
    """Counts the item truths to score. Any that a third version has may be scored already, and are cleared."""
    if work.base is None:
        return version.n
    members, versions = schema.version_items, schema.versions
    fresh = item_truths_of(version.version_id, work.base)
    third_versions = sa.select(versions.c.version_id).where(
        with_ids(versions, dataset_id=version.dataset.dataset_id),
        ~with_ids(versions, version_id=[version.version_id, work.base]),
    )
    of_third_versions = sa.select(members.c.item_truth_id).where(members.c.version_id.in_(third_versions))
    count = _count(session, fresh)
    if count and _count(session, sa.intersect(fresh, of_third_versions)):
        delete_item_scores(session, version, work)
    return min(count, version.n)


def _count(session: Session, select: Select) -> int:
    return int(session.column(sa.select(sa.func.count()).select_from(select.subquery()))[0])


def keep_current(database: Database, version: Version) -> list[str]:
    """Stores what the version lacks of its dataset's stored SQL metrics, and says which of them failed.

    This follows the write that made the gap: a user's SQL runs only where it cannot write, and cannot undo an ingest.
    """
    with database.read() as session:
        metrics = MetricCatalog(session, version.dataset).stored_sql_metrics()
    failures = []
    for metric in metrics:
        try:
            _fill(database, version, metric)
        except (InputError, StoreError) as error:
            failures.append(f"{metric.name} is not stored for all of {version.title}, so views give no ranks. {error}")
    return failures


def _fill(database: Database, version: Version, metric: Metric) -> None:
    with database.read() as session:
        source = ScoreSource(session, version)
        runs = catalog.runs_of(session, version.dataset)
        runs = [run for run in due_on(version, runs) if not source.is_stored(run, metric)]
        rows = source.custom_scores(metric, runs)
    if runs:
        with database.write() as session:
            require_unchanged(session, version, catalog.runs_of(session, version.dataset, with_retracted=True), runs)
            metric_catalog = MetricCatalog(session, version.dataset)
            store_custom(session, version, metric_catalog.register(metric_catalog.refreshed(metric)), runs, rows, False)


def require_unchanged(session: Session, version: Version, now: Sequence[Run], scored: Sequence[Run]) -> None:
    """Refuses to go on if a purge removed or changed what was read."""
    ingested = {run.run_id: (run.ingested, run.prediction_count) for run in now}
    same_runs = all(ingested.get(run.run_id) == (run.ingested, run.prediction_count) for run in scored)
    if not same_runs or version not in catalog.versions_of(session, version.dataset):
        raise InputError(f"Part of {version.dataset.name} was purged meanwhile. Run the command again.")


def store_custom(
    session: Session,
    version: Version,
    metric: Metric,
    runs: Sequence[Run],
    rows: Sequence[tuple[int, int, float, bool]],
    rebuild: bool,
) -> None:
    """Stores a user's metric. Scores that older versions share stay as they are, unless all are to be made again."""
    if rebuild:
        # Item scores that only other versions use are kept, because a user's metric is computed on one version.
        delete_run_scores(session, version, runs, [metric])
        delete_item_scores(session, version, Work(None, [metric], list(runs)))
    source = ScoreSource(session, version)
    runs = [run for run in runs if not source.is_stored(run, metric)]
    wanted = {run.run_id for run in runs}
    table = schema.item_scores
    keys = sa.select(table.c.run_id, table.c.item_truth_id).where(rows_of(table, runs, [metric]))
    present = set(map(tuple, session.rows(keys)))
    fresh = [row for row in rows if row[0] in wanted and row[:2] not in present]
    columns = {name: [row[i] for row in fresh] for i, name in enumerate(CUSTOM_COLUMNS)}
    session.load(schema.item_scores, {"metric_id": metric.metric_id, **columns})
    store_summaries(session, version, runs, [metric])
    for other in catalog.versions_of(session, version.dataset) if rebuild else ():
        summarise_again(session, other, runs, metric)
