"""`rescore`: stores scores that reads would otherwise compute each time."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from evalstore.db import catalog
from evalstore.db.catalog import Run, Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import InputError, counted, some
from evalstore.metrics.metric import Metric
from evalstore.ops import listings
from evalstore.ops.rebuild import forget_on_version, prepare_for_users_metrics, rebuild_derived
from evalstore.ops.view import open_view, own_metric_outside
from evalstore.results import Rows
from evalstore.rows import DatasetRow, fields_of
from evalstore.scoring import stored
from evalstore.scoring.book import MetricBook
from evalstore.scoring.sources import ScoreSource, can_compute


def rescore(
    database: Database,
    reference: str,
    wanted: Sequence[object],
    rebuild: bool,
    store_outside: Callable[[Session], None] | None = None,
) -> Rows[DatasetRow]:
    """`store_outside` adds Spark's scores to the same transaction."""
    if rebuild:
        prepare_for_users_metrics(database, reference, wanted)
    # Users' code and SQL run on a connection that cannot write, and before anything is stored.
    with open_view(database, reference) as view:
        version = view.version
        metrics = view.metrics(wanted) if wanted else view.book.stored_sql_metrics()
        custom = []
        for metric in (metric for metric in metrics if metric.is_custom):
            if metric.origin == "python" and metric.function is None:
                raise InputError(f"The store keeps no code. Name the function of {metric.name} as MODULE:FUNCTION.")
            runs = [
                r for r in view.runs if can_compute(r, metric) and (rebuild or not view.source.is_stored(r, metric))
            ]
            custom.append((metric, runs, view.source.custom_scores(metric, runs)))
    with database.write() as session:
        runs = catalog.runs_of(session, version.dataset, with_retracted=True)
        _require_unchanged(session, version, runs, [run for _, some_runs, _ in custom for run in some_runs])
        if rebuild:
            rebuild_derived(session, version.dataset, database.progress)
            version = catalog.find_version(session, version.title)
        book = MetricBook(session, version.dataset)
        for metric in metrics:
            if not metric.is_custom:
                book.register(metric, keep=metric.origin == "builtin")
        for metric, some_runs, rows in custom:
            # Found again, because another writer may have stored a revision meanwhile.
            _store_custom(session, version, book.register(book.refreshed(metric)), some_runs, rows, rebuild)
        for each in dict.fromkeys((version, catalog.versions_of(session, version.dataset)[-1])):
            stored.store_defaults(session, each, runs, database.progress)
        if store_outside:
            store_outside(session)
        row = listings.dataset_row(session, version)
    visible = [run for run in runs if not run.retracted]
    outside = [run.name for run in visible if run.location is not None and not store_outside]
    warnings = [own_metric_outside(metric, outside) for metric, _, _ in custom if outside]
    if outside and not (wanted and len(custom) == len(metrics)):
        warnings.append(f"Left as they were, since only --engine spark can score them: {some(outside)}.")
    what = ", ".join(metric.name for metric in metrics) if wanted else "the default metrics"
    return Rows(
        [row],
        fields_of(DatasetRow),
        notes=[f"Stored {what} for {counted(len(visible) - len(outside), 'run')} on {version.title}."],
        warnings=warnings,
    )


def _require_unchanged(session: Session, version: Version, now: Sequence[Run], scored: Sequence[Run]) -> None:
    """Only a purge removes or changes what was read."""
    ingested = {run.run_id: (run.ingested, run.prediction_count) for run in now}
    same_runs = all(ingested.get(run.run_id) == (run.ingested, run.prediction_count) for run in scored)
    if not same_runs or version not in catalog.versions_of(session, version.dataset):
        raise InputError(f"Part of {version.dataset.name} was purged meanwhile. Run the command again.")


def _store_custom(
    session: Session,
    version: Version,
    metric: Metric,
    runs: Sequence[Run],
    rows: Sequence[tuple[int, int, float, bool]],
    rebuild: bool,
) -> None:
    """Scores that older versions share stay as they are, unless all are to be made again."""
    if rebuild:
        forget_on_version(session, version, runs, metric)
    source = ScoreSource(session, version)
    runs = [run for run in runs if not source.is_stored(run, metric)]
    wanted = {run.run_id for run in runs}
    present = stored.stored_item_keys(session, runs, metric)
    fresh = [row for row in rows if row[0] in wanted and row[:2] not in present]
    columns = {name: [row[i] for row in fresh] for i, name in enumerate(("run_id", "revision_id", "value", "answered"))}
    session.load("es_item_scores", {"metric_id": metric.metric_id, **columns})
    stored.store_summaries(session, version, runs, [metric])
    for other in catalog.versions_of(session, version.dataset) if rebuild else ():
        stored.summarise_again(session, other, runs, metric)
