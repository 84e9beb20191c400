"""A transaction on DuckDB."""

from __future__ import annotations

import glob
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import sqlalchemy as sa

from evalstore.db.schema import metadata
from evalstore.db.session import Columns, Session

if TYPE_CHECKING:
    from evalstore.db.view_keeper import ViewKeeper

# The appender takes a Python int as `integer` more than twice as fast as it does as `bigint`.
_SQL_TYPES: dict[type, str] = {
    sa.Integer: "integer",
    sa.BigInteger: "bigint",
    sa.Double: "double",
    sa.Boolean: "boolean",
    sa.DateTime: "timestamp",
    sa.String: "varchar",
}


class DuckSession(Session):
    @property
    def native(self) -> Any:
        return self.connection.connection.driver_connection

    def _load(self, table: str, lists: dict[str, list[Any]], constants: dict[str, Any]) -> None:
        # The appender's cost is by the cell, and most columns of a run hold one number or null throughout.
        lists = dict(lists)
        count = len(next(iter(lists.values())))
        for name, values in list(lists.items()):
            if len(lists) > 1 and values[0] == values[-1] and values.count(values[0]) == count:
                constants[name] = lists.pop(name)[0]
        literals = {name: _literal(value) for name, value in constants.items()}
        lists |= {name: [constants[name]] * count for name, literal in literals.items() if literal is None}
        selected = {**literals, **{name: f'"{name}"' for name in lists}}
        columns = metadata.tables[table].columns
        expressions = ", ".join(map(str, selected.values()))
        appender = self.native.query_appender(
            f"insert into {table} ({', '.join(selected)}) select {expressions} from appender_data",
            {name: _SQL_TYPES[type(columns[name].type)] for name in lists},
        )
        appender.append_rows(zip(*lists.values(), strict=True))
        appender.flush()

    def load_staged(self, table: str, staged: Path, run_id: int, item_ids: Mapping[str, int]) -> None:
        self.native.execute(
            f"insert into {table} by name select {run_id} as run_id, * exclude (id) from ({STAGED_WITH_ITEM_IDS})",
            staged_parameters(staged, item_ids),
        )

    def literal_table(self, types: Mapping[str, str], columns: Columns, bind: Any) -> str:
        return "select " + ", ".join(
            f"""unnest(from_json({bind(msgspec.json.encode(columns[name]).decode())}, '["{kind}"]')) as {name}"""
            for name, kind in types.items()
        )

    def arrays(self, statement: str, /, **params: Any) -> dict[str, Any]:
        result = self.connection.execute(sa.text(statement), params)
        try:
            return dict(self.native.fetchnumpy())
        finally:
            result.close()

    def relation_names(self) -> set[str]:
        return set(self.column("select name from (show tables)"))

    def write_parquet(self, table: sa.Table, path: Path) -> None:
        select = f"select {', '.join(table.columns.keys())} from {table.name}"
        self.native.execute(f"copy ({select}) to ? (format parquet, compression zstd)", [str(path)])

    def load_parquet(self, table: str, path: Path) -> None:
        self.native.execute(f"insert into {table} by name select * from {PARQUET_FILE}", [glob.escape(str(path))])

    def view_keeper(self) -> ViewKeeper:
        from evalstore.db.duck_views import DuckViews

        return DuckViews(self)

    def interrupt(self) -> None:
        self.native.interrupt()

    def untrusted(
        self, query: str, timeout: float
    ) -> AbstractContextManager[tuple[list[str], Iterator[Sequence[Any]]]]:
        from evalstore.db.duck_query import confined

        return confined(self.native, query, timeout)


PARQUET_FILE = "read_parquet(?, hive_partitioning = false)"

STAGED_WITH_ITEM_IDS = """
    select * from read_parquet($path)
    join (select unnest(from_json($names, '["varchar"]')) as id, unnest(from_json($ids, '["integer"]')) as item_id)
    using (id)
"""


def staged_parameters(staged: Path, item_ids: Mapping[str, int]) -> dict[str, str]:
    encode = msgspec.json.encode
    return {"path": str(staged), "names": encode(list(item_ids)).decode(), "ids": encode([*item_ids.values()]).decode()}


def _literal(value: object) -> str | None:
    """SQL for a value that is safe to write into a statement, else None."""
    if value is None:
        return "null"
    if isinstance(value, int):
        return str(value)
    if isinstance(value, str) and value.isascii() and value.isalnum():
        return f"'{value}'"
    return None
