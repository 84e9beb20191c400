"""Hides the keys that an earlier release stored as they were given."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from evalstore import redaction
from evalstore.db import schema
from evalstore.db.session import Session


def hide(session: Session) -> list[str]:
    """Redacts runs' parameters, tags and names and versions' notes, as today's writes do. Returns warnings."""
    names, keys = redaction.without_secrets, redaction.without_keys
    hidden = _rewrite(session, schema.run_params, lambda r: (r[0], keys(r[1]), redaction.parameter(r[1], r[2])))
    hidden += _rewrite(session, schema.run_tags, lambda row: (row[0], names(row[1])))
    _rewrite(session, schema.run_counters, lambda row: (row[0], names(row[1]), row[2]))
    runs, versions = schema.runs.c, schema.versions.c
    rows = session.rows(sa.select(runs.run_id, runs.dataset_id, runs.name, runs.model))
    taken = {(row.dataset_id, row.name) for row in rows}
    for run_id, dataset_id, name, model in rows:
        if (new_name := names(name)) != name or names(model) != model:
            new_name += f"~{run_id}" if new_name != name and (dataset_id, new_name) in taken else ""
            taken.add((dataset_id, new_name))
            session.execute(schema.runs.update().where(runs.run_id == run_id).values(name=new_name, model=names(model)))
            hidden += 1
    for version_id, note in session.rows(sa.select(versions.version_id, versions.note)):
        if note and keys(note) != note:
            session.execute(schema.versions.update().where(versions.version_id == version_id).values(note=keys(note)))
            hidden += 1
    warning = (
        f"Hid a key or a password in {hidden:,} of the stored parameters, names and notes. "
        "Backups and earlier copies still hold them, so replace those keys."
    )
    return [warning] if hidden else []


def _rewrite(session: Session, table: sa.Table, redacted: Callable[[Any], tuple[Any, ...]]) -> int:
    """Redacts a table whose key is its first two columns, and counts the rows that changed."""
    rows = sorted(map(tuple, session.rows(table.select())), key=lambda row: row[2:])
    safe = list(map(redacted, rows))
    if changed := sum(old != new for old, new in zip(rows, safe, strict=True)):
        session.execute(table.delete())
        unique = {row[:2]: row for row in safe}.values()
        session.insert(table, (dict(zip(table.columns.keys(), row, strict=True)) for row in unique))
    return changed
