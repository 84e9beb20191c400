"""A transaction on PostgreSQL."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from evalstore.db import postgres_upkeep
from evalstore.db.session import Columns, Session

if TYPE_CHECKING:
    from evalstore.db.view_keeper import ViewKeeper


class PostgresSession(Session):
    @property
    def native(self) -> Any:
        return self.connection.connection.driver_connection

    def _load(self, table: str, lists: dict[str, list[Any]], constants: dict[str, Any]) -> None:
        count = len(next(iter(lists.values())))
        rows = zip(*lists.values(), *(repeat(value, count) for value in constants.values()), strict=True)
        with self.native.cursor().copy(f"copy {table} ({', '.join([*lists, *constants])}) from stdin") as copy:
            for row in rows:
                copy.write_row(row)

    def load_staged(self, table: str, staged: Path, run_id: int, item_ids: Mapping[str, int]) -> None:
        from evalstore.db.staging import as_csv

        with (
            as_csv(staged, run_id, item_ids) as (columns, file),
            self.native.cursor().copy(f"copy {table} ({', '.join(columns)}) from stdin (format csv)") as copy,
        ):
            while block := file.read(1 << 20):
                copy.write(block)
            is_large = file.tell() > 1 << 23
        if is_large:
            # Planned for no rows, scoring would hash and sort the run instead of the truth.
            postgres_upkeep.analyze(self, [f"{table} (run_id, item_id, sample)"])

    def literal_table(self, types: Mapping[str, str], columns: Columns, bind: Any) -> str:
        return "select " + ", ".join(
            f"unnest(cast({bind(columns[name])} as {kind}[])) as {name}" for name, kind in types.items()
        )

    def arrays(self, statement: str, /, **params: Any) -> dict[str, Any]:
        import numpy as np

        result = self.connection.execute(sa.text(statement), params)
        names, rows = list(result.keys()), result.all()
        return {name: np.array([row[index] for row in rows]) for index, name in enumerate(names)}

    def relation_names(self) -> set[str]:
        # Tables of extensions do not make a database another application's.
        return set(
            self.column(
                "select c.relname from pg_class c join pg_namespace n on n.oid = c.relnamespace"
                " where n.nspname = current_schema() and c.relkind in ('r', 'p', 'v', 'm', 'f') and not exists"
                " (select 1 from pg_depend d where d.objid = c.oid and d.deptype = 'e')"
            )
        )

    def write_parquet(self, table: sa.Table, path: Path) -> None:
        from evalstore.db import postgres_parquet

        postgres_parquet.write(self.native, table, path)

    def load_parquet(self, table: str, path: Path) -> None:
        from evalstore.db import postgres_parquet

        postgres_parquet.load(self.native, table, path)

    def view_keeper(self) -> ViewKeeper:
        from evalstore.db.postgres_views import PostgresViews

        return PostgresViews(self)

    def interrupt(self) -> None:
        self.native.cancel_safe(timeout=5)

    def untrusted(
        self, query: str, timeout: float
    ) -> AbstractContextManager[tuple[list[str], Iterator[Sequence[Any]]]]:
        from evalstore.db.postgres_query import confined

        return confined(self.native, query, timeout)
