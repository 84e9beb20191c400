"""Says what a whole store holds, and what it only refers to."""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa

from evalstore.db import schema
from evalstore.db.session import Session
from evalstore.errors import counted, some
from evalstore.rows import ContentsRow


def of_store(session: Session) -> list[ContentsRow]:
    """Counts each dataset's versions, runs, stored predictions and external runs."""
    d, v, r = schema.datasets.c, schema.versions.c, schema.runs.c
    versions = sa.select(sa.func.count()).where(v.dataset_id == d.dataset_id).scalar_subquery()
    predictions = sa.func.coalesce(sa.func.sum(r.prediction_count).filter(r.location.is_(None)), 0)
    rows = session.rows(
        sa.select(d.name, versions, sa.func.count(r.run_id), predictions, sa.func.count(r.location))
        .outerjoin_from(schema.datasets, schema.runs, d.dataset_id == r.dataset_id)
        .group_by(d.dataset_id, d.name)
        .order_by(d.name)
    )
    return [ContentsRow(name, *map(int, counts)) for name, *counts in rows]


def summary(rows: Sequence[ContentsRow]) -> str:
    """Words the totals of datasets, versions, runs and predictions."""
    return (
        f"{counted(len(rows), 'dataset')}, {counted(sum(row.versions for row in rows), 'version')}, "
        f"{counted(sum(row.runs for row in rows), 'run')} and "
        f"{counted(sum(row.predictions for row in rows), 'prediction')}"
    )


def external_run_warnings(session: Session, consequence: str, *only: sa.ColumnElement[bool]) -> list[str]:
    """Returns a warning that names where external runs keep their predictions, if there are such runs."""
    r = schema.runs.c
    places = session.column(sa.select(r.location).where(r.location.is_not(None), *only).order_by(r.run_id))
    if not places:
        return []
    where = some(dict.fromkeys(places), 20)
    return [f"The predictions of {counted(len(places), 'run')} lie outside the store, and {consequence}: {where}."]
