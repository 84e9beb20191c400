"""Views on DuckDB, which binds them only when they are read: users' views stay in place, and are tried afterwards."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from evalstore.db import views
from evalstore.db.duck_session import DuckSession
from evalstore.db.view_keeper import ViewKeeper, in_the_way

_IN_THE_STORE = "from duckdb_views() where database_name = current_database() and not internal"


class DuckViews(ViewKeeper):
    session: DuckSession

    def __init__(self, session: DuckSession) -> None:
        super().__init__(session)
        self._stored = {
            row[0]: row[1] for row in session.rows(f"select view_name, sql {_IN_THE_STORE} and schema_name = 'main'")
        }

    def matches(self, name: str) -> bool:
        head, _, select = self._stored.get(name, "").partition(" AS ")
        wanted = self._plain(views.body(name))
        is_same = select.removesuffix(";") == wanted or self._plain(select) == self._plain(wanted)
        return is_same and head.replace('"', "") == f"CREATE VIEW {name}"

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        theirs = self.session.rows(f"select schema_name, view_name {_IN_THE_STORE} order by all")
        names = [
            ".".join('"' + part.replace('"', '""') + '"' for part in row) for row in theirs if self._is_theirs(*row)
        ]
        # A failure may spoil a transaction, so views that are broken already are found on another connection.
        with self.session.native.duplicate() as other:
            working = [name for name in names if not _fault_of(other, name)]
        for name in self.ours:
            self.session.execute(f"drop view if exists {name}")
        yield
        self.create()
        for name in working:
            if fault := _fault_of(self.session.native, name):
                raise in_the_way(f"view {name}", fault)

    def _is_theirs(self, schema: str, name: str) -> bool:
        return schema != "main" or name not in self.ours

    def _plain(self, select: str) -> str:
        """The query as DuckDB would write it."""
        return str(self.session.column("select json_deserialize_sql(json_serialize_sql(:sql))", sql=select)[0])


def _fault_of(native: duckdb.DuckDBPyConnection, view: str) -> duckdb.Error | None:
    try:
        native.execute(f"select * from {view} limit 0").fetchall()
    except duckdb.Error as error:
        return error
    return None
