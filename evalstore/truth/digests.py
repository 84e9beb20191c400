"""Digests a version's content, so that one name stands for it in every store."""

from __future__ import annotations

from hashlib import sha256
from operator import attrgetter

import msgspec

from evalstore.db import catalog, schema, stored_truth
from evalstore.db.catalog import Dataset, Version
from evalstore.db.session import Session
from evalstore.records import Settings, Truth


def of(truth: Truth, settings: Settings) -> str:
    """Covers the items and targets in any order, and the settings that bear on a score. Defaults are left out."""
    items, targets = (sorted(records, key=attrgetter("id")) for records in (truth.items, truth.targets))
    content = truth.task, items, targets, settings.altering("reading", "item", "summary")
    return sha256(msgspec.json.encode(content, order="deterministic")).hexdigest()[:32]


def store(session: Session, version: Version) -> None:
    """Digests a version that had no digest, or that a purge has given other content."""
    digest, versions = of(stored_truth.truth_of(session, version), version.settings), schema.versions
    session.execute(versions.update().where(versions.c.version_id == version.version_id).values(digest=digest))


def store_first(session: Session, dataset: Dataset) -> None:
    for version in catalog.versions_of(session, dataset):
        if version.digest is None:
            store(session, version)
