"""`log`: lists the changes to a store."""

from __future__ import annotations

from datetime import UTC

import sqlalchemy as sa

from evalstore.db import catalog, events
from evalstore.db.database import Database
from evalstore.db.query import relation
from evalstore.results import Rows
from evalstore.rows import EventRow, fields_of


def listing(database: Database, name: str | None) -> Rows[EventRow]:
    view = relation("events", "event", "happened", "author", "action", "dataset", "subject", "old_values", "new_values")
    select = sa.select(view).order_by(view.c.happened, view.c.event)
    with database.read() as session:
        if name is not None:
            name = catalog.find_version(session, name).dataset.name
            select = select.where(view.c.dataset == name)
        rows = [
            EventRow(when.replace(tzinfo=UTC), author, action, dataset, subject, *map(events.decoded, values))
            for _, when, author, action, dataset, subject, *values in session.rows(select)
        ]
    return Rows(rows, fields_of(EventRow), title=name or "")
