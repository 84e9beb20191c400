"""`rescore --rebuild`: makes every derived row of a dataset again from its facts."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore.db import catalog, integrity
from evalstore.db.catalog import Dataset, Run, Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.metrics.metric import Metric
from evalstore.ops import derived_answers, derived_scores, derived_truth
from evalstore.ops.derived_scores import HeldScores, is_remade
from evalstore.scoring import stored
from evalstore.scoring.book import MetricBook


def prepare_for_users_metrics(database: Database, reference: str, wanted: Sequence[object]) -> None:
    """Users' metrics run before the rebuild, on a connection that cannot write, so what they read is mended first."""
    with database.read() as session:
        version = catalog.find_version(session, reference)
        book = MetricBook(session, version.dataset)
        metrics = book.chosen(wanted, version) if wanted else book.stored_sql_metrics()
    if any(metric.is_custom for metric in metrics):
        with database.write() as session:
            _mend_inputs(session, catalog.find_version(session, reference).dataset)


def rebuild_derived(session: Session, dataset: Dataset, progress: stored.Progress) -> None:
    """Users' own metrics, and runs whose predictions lie outside the store, keep their item scores."""
    _mend_inputs(session, dataset)
    derived_scores.renew_outdated(session, dataset, progress)
    held, versions = HeldScores(session, dataset), catalog.versions_of(session, dataset)
    derived_scores.score_again(session, held, versions, progress)
    for version in versions:
        stored.store_defaults(session, version, derived_scores.due_on(version, held.runs), progress)
        summarise_kept(session, held, version)
        for run, metrics in list(derived_scores.recoverable(session, held, version)):
            stored.store_summaries(session, version, [run], metrics)


def summarise_kept(session: Session, held: HeldScores, version: Version) -> None:
    """A value whose item scores are partly lost stays as it is: it is all that is left of them."""
    for metrics, runs in held.groups(version, lambda run, metric: not is_remade(run, metric)):
        scores = derived_scores.summaries_of(session, version, runs, metrics)
        for metric in metrics:
            undefined = [run.run_id for run in runs if scores[run.run_id, metric.metric_id].value is None]
            lost = session.column(
                f"select run_id from es_run_scores where version_id = {version.version_id} and value is not null"
                f" and metric_id = {metric.metric_id} and {among('run_id', undefined)}"
            )
            derived_scores.delete_run_scores(session, version, [r for r in runs if r.run_id not in lost], [metric])
        stored.store_summaries(session, version, runs, metrics)


def forget_on_version(session: Session, version: Version, runs: Sequence[Run], metric: Metric) -> None:
    """Item scores that only other versions use are kept, because a user's metric is computed on one version."""
    derived_scores.delete_run_scores(session, version, runs, [metric])
    session.execute(
        f"delete from es_item_scores where {among('run_id', (run.run_id for run in runs))}"
        f" and metric_id = {metric.metric_id}"
        f" and revision_id in (select revision_id from es_version_items where version_id = {version.version_id})"
    )


def _mend_inputs(session: Session, dataset: Dataset) -> None:
    derived_truth.require_sound(session, dataset)
    integrity.mend_structure(session)
    derived_truth.mend(session, dataset)
    runs = catalog.runs_of(session, dataset, with_retracted=True)
    derived_answers.mend(session, dataset, [run for run in runs if run.location is None])
