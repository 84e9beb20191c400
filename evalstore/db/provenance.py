"""What a store remembers beside its facts: how each version was made, what was purged, and where backups lie."""

from __future__ import annotations

from collections.abc import Iterable
from hashlib import blake2b
from typing import Literal, TypeAlias

import sqlalchemy as sa

from evalstore.db import schema
from evalstore.db.catalog import Dataset
from evalstore.db.schema import INT, TEXT, TIME, required
from evalstore.db.session import Session

Origin: TypeAlias = Literal["add", "edit", "import"]
Kind: TypeAlias = Literal["item", "target"]

origins = schema._small("es_version_origins", *required(version_id=INT, origin=TEXT), key="version_id")

# An id can itself name a person, so only its digest is kept.
purged = schema._small("es_purged_ids", *required(dataset_id=INT, kind=TEXT, digest=TEXT), key="dataset_id kind digest")

# The exports that `upgrade` made of a store that is no file. A file's backups are found beside it.
backups = schema._small("es_backups", *required(host=TEXT, path=TEXT, made=TIME), key="host path made")


def origins_of(session: Session, dataset: Dataset) -> dict[int, Origin]:
    """Maps the id of each of a dataset's versions to the command that made it."""
    versions = schema.versions.c
    select = origins.select().join(schema.versions, origins.c.version_id == versions.version_id)
    return {row[0]: row[1] for row in session.rows(select.where(versions.dataset_id == dataset.dataset_id))}


def purged_among(session: Session, dataset: Dataset, ids: Iterable[str], kind: Kind = "item") -> set[str]:
    """Picks out the ids that were purged from a dataset. Where none ever was, `ids` is not read."""
    digests = set(session.column(sa.select(purged.c.digest).where(_of(dataset, kind))))
    return {name for name in ids if _digest(name) in digests} if digests else set()


def set_purged(session: Session, dataset: Dataset, ids: Iterable[str], kind: Kind, is_purged: bool) -> None:
    """Keeps these ids out of the dataset from now on, or lets them in again."""
    digests = sorted(set(map(_digest, ids)))
    session.execute(purged.delete().where(_of(dataset, kind), purged.c.digest.in_(digests)))
    if is_purged:
        session.load(purged, {"dataset_id": dataset.dataset_id, "kind": kind, "digest": digests})


def _of(dataset: Dataset, kind: Kind) -> sa.ColumnElement[bool]:
    return (purged.c.dataset_id == dataset.dataset_id) & (purged.c.kind == kind)


def _digest(name: str) -> str:
    return blake2b(name.encode(errors="surrogatepass"), digest_size=16, person=b"evalstore purge").hexdigest()
