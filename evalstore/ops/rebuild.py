"""`rescore --rebuild`: makes every derived row of a dataset again from its facts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from evalstore.db import catalog, stored_truth
from evalstore.db.catalog import Dataset, Version
from evalstore.db.schema import metadata
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.ops.reinterpret import normalized_columns
from evalstore.ops.revisions import derived_rows
from evalstore.records import Truth
from evalstore.scoring import stored
from evalstore.scoring.book import MetricBook
from evalstore.tasks import TASKS
from evalstore.tasks.qa import NormalizedTexts

TRUTH_TABLES = [name for name, table in metadata.tables.items() if table.info["derived"] and "dataset_id" in table.c]


def rebuild_derived(session: Session, dataset: Dataset, progress: stored.Progress) -> None:
    """Users' own metrics, and runs whose predictions lie outside the store, keep their item scores."""
    versions = catalog.versions_of(session, dataset)
    all_runs = catalog.runs_of(session, dataset, with_retracted=True)
    runs = [run for run in all_runs if run.location is None]
    for table in TRUTH_TABLES:
        session.execute(f"delete from {table} where dataset_id = {dataset.dataset_id}")
    for table, columns in expected_truth_rows(session, versions):
        session.load(table, {"dataset_id": dataset.dataset_id, **columns})
    session.execute(f"delete from es_qa_normalized where {among('run_id', (run.run_id for run in runs))}")
    for name in sorted({version.settings.normalizer or "" for version in versions} - {""}):
        texts = NormalizedTexts(name)
        for run in runs:
            session.load("es_qa_normalized", normalized_columns(session, run, texts))

    metrics = MetricBook(session, dataset).current()
    stored.forget(session, runs, [metric for metric in metrics if not metric.is_custom])
    for version in versions:
        for metric in metrics:
            kept = [run for run in all_runs if metric.is_custom or run.location is not None]
            stored.summarise_again(session, version, kept, metric)
        stored.store_defaults(session, version, runs, progress)


def expected_truth_rows(session: Session, versions: Sequence[Version]) -> Iterator[tuple[str, dict[str, list[Any]]]]:
    """Each revision's derived rows, made under the first version that holds it."""
    done: set[int] = set()
    for version in versions:
        members = stored_truth.items_of(session, version)
        task = version.dataset.task
        truth = Truth(task, [member.item for member in members], stored_truth.targets_of(session, version))
        revisions = zip(members, TASKS[task].revisions(truth, lambda message: None), strict=True)
        fresh = {member.revision_id: revision for member, revision in revisions if member.revision_id not in done}
        done.update(fresh)
        item_ids = {member.item.id: member.item_id for member in members}
        yield from derived_rows(version.dataset, version.settings, fresh, item_ids).items()
