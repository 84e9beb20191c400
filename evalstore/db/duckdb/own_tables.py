"""Describes and loads a user's own tables, views, indexes, sequences and macros on DuckDB."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from evalstore.db.own_tables import Carrier, Definition, Own, OwnTable, quoted

_ROUNDED_BY_PARQUET = re.compile(r"HUGEINT|BIGNUM|\bBIT\b|INTERVAL|TIME WITH|UNION|VARIANT")


class DuckCarrier(Carrier):
    engine = "DuckDB"

    def describe(self, names: Sequence[str]) -> Own:
        def theirs(kind: str, *columns: str) -> list[Any]:
            rows = self._catalog(f"{kind}s", f"schema_name, {kind}_name, {', '.join(columns)}", f"{kind}_oid")
            return [row for row in rows if row[0] != "main" or row[1] in names]

        own = Own(self.engine, [name for (name,) in self._catalog("schemas", "schema_name", "oid") if name != "main"])
        tables, views = theirs("table", "sql", "comment"), theirs("view", "sql", "comment", "internal")
        columns = self._catalog("columns", "schema_name, table_name, column_name, data_type", "column_index")
        for schema, name, create, _ in tables:
            types = {row[2]: row[3] for row in columns if row[:2] == (schema, name)}
            own.tables.append(OwnTable(None if schema == "main" else schema, name, types, create))
        views = [row[:4] for row in views if not row[4]]
        # Only DuckDB knows its own spelling of count(*).
        own.definitions += [Definition(row[1], row[2].replace("count_star()", "count(*)"), True) for row in views]
        for kind, rows in (("table", tables), ("view", views)):
            own.definitions += [
                Definition(name, f"comment on {kind} {quoted(schema)}.{quoted(name)} is {_literal(comment)}")
                for schema, name, _, comment in rows
                if comment
            ]
        for function, name in (("sequences", "sequence_name"), ("indexes", "index_name")):
            own.definitions += [Definition(*row) for row in self._catalog(function, f"{name}, sql", name) if row[1]]
        macros = "schema_name, function_name, parameters, function_type, macro_definition"
        for schema, name, parameters, kind, body in self._catalog("functions", macros, "function_oid"):
            head = f"{quoted(schema)}.{quoted(name)}({', '.join(map(quoted, parameters))})"
            own.definitions.append(Definition(name, f"create macro {head} as {'table' * (kind != 'macro')} {body}"))
        return own

    def write(self, table: OwnTable, path: Path) -> None:
        columns = (
            f"{quoted(name)}{'::varchar' * bool(_ROUNDED_BY_PARQUET.search(kind))} as {quoted(name)}"
            for name, kind in table.columns.items()
        )
        select = f"select {', '.join(columns)} from {table.sql_name}"
        self.native.execute(f"copy ({select}) to ? (format parquet, compression zstd)", [str(path)])

    def _load(self, table: OwnTable, path: Path) -> None:
        rows = "select * from read_parquet(?, hive_partitioning = false)"
        self.native.execute(f"insert into {table.sql_name} {rows}", [glob.escape(str(path))])

    @contextmanager
    def _attempts(self) -> Iterator[None]:
        # DuckDB has no savepoints. A new store is a draft until it is whole, so nobody sees these commits.
        self.native.execute("commit")
        yield
        self.native.execute("begin")

    def _attempt(self, work: Callable[[], object]) -> str | None:
        try:
            self.native.execute("begin")
            work()
            self.native.execute("commit")
        except (duckdb.IOException, duckdb.FatalException, duckdb.InterruptException):
            raise
        except duckdb.Error as error:
            with suppress(duckdb.TransactionException):
                self.native.execute("rollback")
            return str(error).partition("\n")[0]
        return None

    def _catalog(self, function: str, columns: str, order: str) -> list[Any]:
        select = f"select {columns} from duckdb_{function}() where database_name = current_database() order by {order}"
        return list(self.native.execute(select).fetchall())


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
