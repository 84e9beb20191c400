"""Digests a run's stored predictions, so that `check` finds one that was altered.

A digest is the sum of a hash of each row. So it depends on no order, and `purge` subtracts the rows that it removes
instead of computing it anew, which would bless any damage. A row's hash is the product, modulo a prime, of a factor for
each column that is not null. So a new column leaves old digests valid. Items and metrics count by name, so that the
same run has the same digest in every store.
"""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import sqlalchemy as sa

from evalstore.db import catalog, schema
from evalstore.db.catalog import Dataset
from evalstore.db.query import with_ids
from evalstore.db.session import Session
from evalstore.tasks import TASKS

_PRIME = 2_147_483_629  # under 2**31, so that the product of two residues fits a bigint
_NAMED = {"item_id": schema.items, "metric_id": schema.metrics}


def compute(
    session: Session,
    dataset: Dataset,
    run_ids: Sequence[int],
    *,
    tables: Iterable[sa.Table] | None = None,
    item_ids: Collection[int] | None = None,
) -> Counter[int]:
    """Sums the hashes of each run's rows: all of them, or those of some tables or items."""
    digests = Counter[int]()
    for table in TASKS[dataset.task].fact_tables if tables is None else tables:
        rows: sa.FromClause = table
        product: sa.ColumnElement[int] = _constant(_salt(table.name))
        for column in table.columns:
            value: sa.ColumnElement[Any]
            if (named := _NAMED.get(column.name)) is not None:
                hashed = sa.select(named.c[column.name], session.as_integer(named.c.name).label("name"))
                names = hashed.where(with_ids(named, dataset_id=dataset.dataset_id)).subquery()
                rows, value = rows.join(names, names.c[column.name] == column), names.c.name
            elif column.name != "run_id":
                value = _integer(session, column)
            else:
                continue
            prime = _constant(_PRIME)
            factor = (value % prime + _constant(_PRIME + _salt(column.name))) % prime
            product = sa.Grouping(product * sa.func.coalesce(factor, _constant(1))) % prime
        chosen = with_ids(table, run_id=run_ids, **({} if item_ids is None else {"item_id": item_ids}))
        select = sa.select(table.c.run_id, sa.func.sum(product)).select_from(rows).where(chosen)
        digests.update({run_id: int(total) for run_id, total in session.rows(select.group_by(table.c.run_id))})
    return digests


def store_first(session: Session, dataset: Dataset) -> None:
    """Gives a digest to each run from a format that had none."""
    runs = catalog.runs_of(session, dataset, with_retracted=True)
    if lacking := [run for run in runs if run.digest is None and run.location is None]:
        digests = compute(session, dataset, [run.run_id for run in lacking])
        for run in lacking:
            catalog.update_run(session, run, digest=digests[run.run_id])


def subtract_items(session: Session, dataset: Dataset, item_ids: Collection[int]) -> None:
    """Takes out of each run's digest the rows of items that are about to be purged."""
    runs = catalog.runs_of(session, dataset, with_retracted=True)
    parts = compute(session, dataset, [run.run_id for run in runs], item_ids=item_ids)
    for run in runs:
        if run.digest is not None and parts[run.run_id]:
            catalog.update_run(session, run, digest=run.digest - parts[run.run_id])


def _integer(session: Session, column: sa.Column[Any]) -> sa.ColumnElement[Any]:
    if isinstance(column.type, sa.Integer | sa.Boolean):
        return sa.cast(sa.cast(column, sa.Integer), sa.BigInteger)
    return session.as_integer(column)


def _salt(name: str) -> int:
    return zlib.crc32(name.encode()) % _PRIME


def _constant(number: int) -> sa.ColumnElement[int]:
    return sa.literal_column(str(number), sa.BigInteger)
