"""Keeps `es_asked_items`: the items that a run was asked, where its version does not say so."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from evalstore.db import schema, stored_truth
from evalstore.db.catalog import Dataset, Run
from evalstore.db.query import with_ids
from evalstore.db.session import Session
from evalstore.tasks import TASKS

_ASKED = schema.asked_items


def record(session: Session, run: Run, item_ids: Collection[int]) -> None:
    """Records the items that a run has predictions for, in place of what was recorded."""
    listed = set(item_ids).difference(() if run.subset else session.column(_items_of_version(run)))
    session.execute(sa.delete(_ASKED).where(with_ids(_ASKED, run_id=run.run_id)))
    session.load(_ASKED, {"run_id": run.run_id, "item_id": sorted(listed)})


def misrecorded(session: Session, dataset: Dataset, runs: Sequence[Run]) -> list[Run]:
    """Lists the runs whose stored predictions are for other items than those recorded."""
    alike: dict[int | None, list[Run]] = {}
    for run in runs:
        if run.location is None:
            alike.setdefault(None if run.subset else run.version_id, []).append(run)
    table, wrong = TASKS[dataset.task].fact_tables[0], set[int]()
    for version_id, some in alike.items():
        run_ids = [run.run_id for run in some]
        due = sa.select(table.c.run_id, table.c.item_id).where(with_ids(table, run_id=run_ids))
        if version_id is not None:
            in_version = _items_of_version(some[0]).subquery()
            due = due.where(~sa.exists().where(in_version.c.item_id == table.c.item_id))
        recorded = sa.select(_ASKED).where(with_ids(_ASKED, run_id=run_ids))
        for difference in (sa.except_(due, recorded), sa.except_(recorded, due)):
            wrong.update(session.column(sa.select(difference.subquery().c.run_id).distinct()))
    return [run for run in runs if run.run_id in wrong]


def mend(session: Session, dataset: Dataset, runs: Sequence[Run]) -> None:
    """Records again what the runs' stored predictions show."""
    table = TASKS[dataset.task].fact_tables[0]
    for run in misrecorded(session, dataset, runs):
        answered = sa.select(table.c.item_id).distinct().where(with_ids(table, run_id=run.run_id))
        record(session, run, session.column(answered))


def _items_of_version(run: Run) -> sa.Select[int]:
    return (
        sa.select(schema.item_truths.c.item_id)
        .select_from(stored_truth.MEMBERS)
        .where(with_ids(schema.version_items, version_id=run.version_id))
        .where(with_ids(schema.item_truths, dataset_id=run.dataset_id))
    )
