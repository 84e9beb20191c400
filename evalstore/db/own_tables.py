"""Carries a user's own tables and views from one store to another. Each engine describes and loads its own."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from evalstore.errors import StoreError, some


class OwnTable(Struct):
    schema: str | None  # None for the store's
    name: str
    columns: dict[str, str]  # each with the nearest type that DuckDB has
    create: str  # in the source's dialect
    rows: int = 0
    sha256: str = ""

    @property
    def sql_name(self) -> str:
        return ".".join(quoted(part) for part in (self.schema, self.name) if part is not None)


class Definition(Struct, frozen=True):
    """A statement that makes a view, or something that tables and views have or use."""

    subject: str
    sql: str
    is_view: bool = False


class Own(Struct):
    engine: str = ""
    schemas: list[str] = []
    tables: list[OwnTable] = []
    definitions: list[Definition] = []

    def names(self) -> list[str]:
        return [*(table.name for table in self.tables), *(each.subject for each in self.definitions if each.is_view)]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Carrier(ABC):
    engine: str

    def __init__(self, native: Any) -> None:
        self.native = native

    @abstractmethod
    def describe(self, names: Sequence[str]) -> Own:
        """Describes these relations of the store's schema, where they can be read, and all else of the user's."""

    @abstractmethod
    def write(self, table: OwnTable, path: Path) -> None:
        """Writes a table's rows as Parquet. A value that Parquet would round is written as text."""

    @abstractmethod
    def _load(self, table: OwnTable, path: Path) -> None: ...

    @abstractmethod
    def _attempt(self, work: Callable[[], object]) -> str | None:
        """Does the work whole, or else undoes it and gives the reason."""

    def _attempts(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _type_like(self, duckdb_type: str) -> str:
        return duckdb_type

    def count(self, table: OwnTable) -> int:
        return int(self.native.execute(f"select count(*) from {table.sql_name}").fetchall()[0][0])

    def restore(self, own: Own, files: Sequence[Path]) -> list[str]:
        """Makes the tables and views in a store that is being created. Returns warnings."""
        is_same = own.engine == self.engine
        views = [replace(d, sql=re.sub("^create materialized", "create", d.sql)) for d in own.definitions if d.is_view]
        wanted = own.definitions if is_same else views
        with self._attempts():
            for schema in own.schemas:
                self.native.execute(f"create schema if not exists {quoted(schema)}")
            # A table may need a sequence or a macro.
            failed = self._define(wanted)
            pairs = zip(own.tables, files, strict=True)
            warnings = [found for table, file in pairs if (found := self._restore_table(table, file, is_same))]
            failed = self._define(list(failed))
        warnings += [f"Your own {each.subject!r} could not be made here: {reason}" for each, reason in failed.items()]
        if not is_same and own.names():
            warnings.append(
                f"Your own {some(own.names(), 20)} came from {own.engine}. Tables keep their rows, but no keys, "
                "defaults or indexes. Views keep their SQL, which may mean something else here, as 1 / 2 does."
            )
        return warnings

    def _restore_table(self, table: OwnTable, file: Path, is_same: bool) -> str | None:
        def make(create: str) -> None:
            self.native.execute(create)
            self._load(table, file)

        def plain(kind: Callable[[str], str]) -> str:
            columns = ", ".join(f"{quoted(name)} {kind(own)}" for name, own in table.columns.items())
            return f"create table {table.sql_name} ({columns})"

        first = None
        for create in [*[table.create] * is_same, plain(self._type_like), plain(lambda own: "text")]:
            if (reason := self._attempt(partial(make, create))) is None:
                if (count := self.count(table)) != table.rows:
                    raise StoreError(f"{file.name} gave {count:,} rows in place of {table.rows:,}. No copy was made.")
                return first and f"Your own {table.name!r} has all its rows, but a plainer definition: {first}"
            first = first or reason
        raise StoreError(f"Your own table {table.name!r} could not be made, so no copy was made: {first}")

    def _define(self, definitions: list[Definition]) -> dict[Definition, str]:
        """Tries the statements until no more succeed, since one may need another. Gives each failure's reason."""
        reasons = {each: self._attempt(partial(self.native.execute, each.sql)) for each in definitions}
        failed = {each: reason for each, reason in reasons.items() if reason is not None}
        return failed if len(failed) in (0, len(definitions)) else self._define(list(failed))
