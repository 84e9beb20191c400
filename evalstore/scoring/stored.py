"""Stores scores. Versions share the item scores of the item truths that they share, so only the rest are computed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

from evalstore.db.catalog import Run, Version
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.scoring.item_scores import SCORE_COLUMNS, batches, item_metrics, scoped_query, select_item_scores
from evalstore.scoring.metric_catalog import MetricCatalog
from evalstore.scoring.slicing import WHOLE
from evalstore.scoring.summaries import STORED_FIELDS, ScoreSource, computed_scores
from evalstore.tasks.metric import Metric

Progress = Callable[[str, int, int], None]


def store_defaults(session: Session, version: Version, runs: Sequence[Run], progress: Progress) -> None:
    """Stores each run's default metrics, and the dataset's kept ones, where they are not stored yet."""
    for metrics, alike in defaults_of(session, version, [run for run in runs if run.location is None]):
        store(session, version, alike, metrics, progress)


def defaults_of(session: Session, version: Version, runs: Sequence[Run]) -> list[tuple[list[Metric], list[Run]]]:
    """The runs, in groups that have the same default metrics, which this registers."""
    metric_catalog = MetricCatalog(session, version.dataset)
    groups = defaultdict(list)
    for run in runs:
        groups[metric_catalog.default_names(run, version)].append(run)
    return [
        ([metric_catalog.register(metric) for metric in map(metric_catalog.find, names) if not metric.is_custom], alike)
        for names, alike in groups.items()
    ]


def store(
    session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric], progress: Progress
) -> None:
    """The metrics are registered ones that views define, and the runs' predictions are in the store."""
    if not runs or not metrics:
        return
    for base, some_metrics, some_runs in _unscored(session, version, runs, item_metrics(metrics)):
        item_truths = (
            version.n if base is None else _forget_shared_scores(session, version, base, some_metrics, some_runs)
        )
        done = 0
        for batch in batches(some_runs, item_truths, item_truths / version.n) if item_truths else ():
            progress("Scoring", done, len(some_runs))
            query = scoped_query(version, batch, base)
            query.define("computed_scores", select_item_scores(query, some_metrics, batch))
            # In this order they compress to a few bits each, and a read of one run skips the others' blocks.
            select = query.sql("select * from computed_scores order by run_id, metric_id, item_truth_id")
            session.execute(f"insert into es_item_scores ({SCORE_COLUMNS}) {select}")
            done += len(batch)
        progress("Scoring", len(some_runs), len(some_runs))
    store_summaries(session, version, runs, metrics)


def store_summaries(session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
    """Summarises item scores that are already stored for all of the version."""
    metrics = list({metric.metric_id: metric for metric in (*metrics, *item_metrics(metrics))}.values())
    present = {
        tuple(row)
        for row in session.rows(
            f"select run_id, metric_id from es_run_scores where version_id = {version.version_id}"
            f" and {among('run_id', (run.run_id for run in runs))}"
        )
    }
    runs = [run for run in runs if any((run.run_id, metric.metric_id) not in present for metric in metrics)]
    if not runs:
        return
    source = ScoreSource(session, version)
    source.assume_stored(runs, metrics)
    session.insert(
        "es_run_scores",
        (
            {"version_id": version.version_id, "run_id": key[0], "metric_id": key[1]}
            | {name: getattr(score, name) for name in STORED_FIELDS}
            for key, score in computed_scores(source, runs, metrics, WHOLE)[None].items()
            if key not in present
        ),
    )


def summarise_again(session: Session, version: Version, runs: Sequence[Run], metric: Metric) -> None:
    """Replaces the run scores that these runs have on the version, from their stored item scores."""
    rows = f"from es_run_scores where version_id = {version.version_id} and {_of(runs, [metric])}"
    if had := set(session.column(f"select run_id {rows}")):
        session.execute(f"delete {rows}")
        store_summaries(session, version, [run for run in runs if run.run_id in had], [metric])


def forget(session: Session, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
    """Deletes these scores on every version."""
    for table in ("es_item_scores", "es_run_scores"):
        session.execute(f"delete from {table} where {_of(runs, metrics)}")


def stored_item_keys(session: Session, runs: Sequence[Run], metric: Metric) -> set[tuple[int, int]]:
    """Run ids and item truth ids."""
    rows = session.rows(f"select run_id, item_truth_id from es_item_scores where {_of(runs, [metric])}")
    return {(row[0], row[1]) for row in rows}


def _of(runs: Sequence[Run], metrics: Sequence[Metric]) -> str:
    return f"{among('run_id', (run.run_id for run in runs))} and {among('metric_id', (m.metric_id for m in metrics))}"


def _unscored(
    session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric]
) -> list[tuple[int | None, list[Metric], list[Run]]]:
    """Groups the work by the newest version, if any, on which it is already done."""
    scored = {
        (run_id, metric_id): (newest, here)
        for run_id, metric_id, newest, here in session.rows(
            f"select run_id, metric_id, max(version_id),"
            f" sum(case when version_id = {version.version_id} then 1 else 0 end)"
            f" from es_run_scores where {_of(runs, metrics)} group by run_id, metric_id"
        )
    }
    groups: dict[tuple[int | None, tuple[int, ...]], list[Run]] = defaultdict(list)
    for run in runs:
        by_base = defaultdict(list)
        for index, metric in enumerate(metrics):
            base, here = scored.get((run.run_id, metric.metric_id), (None, 0))
            if not here:
                by_base[base].append(index)
        for base, indexes in by_base.items():
            groups[base, tuple(indexes)].append(run)
    return [(base, [metrics[index] for index in indexes], some) for (base, indexes), some in groups.items()]


def _forget_shared_scores(
    session: Session, version: Version, base: int, metrics: Sequence[Metric], runs: Sequence[Run]
) -> int:
    """Counts the item truths that `base` lacks. Any that a third version has may be scored already, and are cleared."""
    members = "select item_truth_id from es_version_items where"
    fresh = f"{members} version_id = {version.version_id} except {members} version_id = {base}"
    others = (
        f"{members} version_id in (select version_id from es_versions where dataset_id = {version.dataset.dataset_id}"
        f" and version_id not in ({version.version_id}, {base}))"
    )
    count = int(session.column(f"select count(*) from ({fresh}) f")[0])
    if count and session.column(f"select count(*) from (({fresh}) intersect {others}) f")[0]:
        session.execute(f"delete from es_item_scores where {_of(runs, metrics)} and item_truth_id in ({fresh})")
    return min(count, version.n)
