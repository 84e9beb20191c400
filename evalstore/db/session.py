"""One transaction on a store."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import sqlalchemy as sa

from evalstore.errors import InputError

if TYPE_CHECKING:
    from evalstore.db.view_keeper import ViewKeeper

# Each column is a list, or one value for every row.
Columns: TypeAlias = Mapping[str, Any]
Statement: TypeAlias = sa.Executable | str


def among(column: sa.ColumnElement[int], ids: Iterable[int]) -> sa.ColumnElement[bool]:
    """A filter on constants, which every engine can push down to its scans."""
    ids = set(ids)
    ordered: list[sa.ColumnElement[int]] = [sa.literal_column(f"{int(key)}") for key in sorted(ids)]
    if not ordered:
        return sa.false()
    if len(ordered) == 1:
        # PostgreSQL then expects an average run's rows, where for a range beyond its statistics it expects none.
        return column == ordered[0]
    if max(ids) - min(ids) + 1 == len(ordered):
        return column.between(ordered[0], ordered[-1])
    return column.in_(ordered)


def out_of_time(timeout: float) -> InputError:
    return InputError(f"The query was stopped at its time limit of {timeout:g} s. Raise --timeout to let it finish.")


class Session(ABC):
    """Statements that read alike on every engine, and the few operations that each engine does its own way."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.discarded = False

    def rows(self, statement: Statement, /, **params: Any) -> Sequence[Any]:
        return self._result(statement, params).all()

    def column(self, statement: Statement, /, **params: Any) -> list[Any]:
        return [row[0] for row in self.rows(statement, **params)]

    def execute(self, statement: Statement, /, **params: Any) -> None:
        self._result(statement, params).close()

    def _result(self, statement: Statement, params: Mapping[str, Any]) -> sa.CursorResult[Any]:
        return self.connection.execute(sa.text(statement) if isinstance(statement, str) else statement, params)

    def next_id(self, table: str, column: str) -> int:
        """Safe without a sequence, because writers take turns."""
        return int(self.column(f"select coalesce(max({column}), 0) + 1 from {table}")[0])

    def discard(self) -> None:
        """Ends the transaction with a rollback: nothing that it wrote is wanted."""
        self.discarded = True

    def insert(self, table: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """Loads rows that all have the same keys."""
        listed = list(rows)
        if listed:
            self.load(table, {name: [row[name] for row in listed] for name in listed[0]})

    def load(self, table: str, columns: Columns) -> None:
        """Loads in bulk. Values must already have their column's type: DuckDB would round them silently."""
        lists = {name: values for name, values in columns.items() if isinstance(values, list)}
        if any(lists.values()):
            self._load(table, lists, {name: value for name, value in columns.items() if name not in lists})

    @abstractmethod
    def _load(self, table: str, lists: dict[str, list[Any]], constants: dict[str, Any]) -> None: ...

    @abstractmethod
    def load_staged(self, table: str, staged: Path, run_id: int, item_ids: Mapping[str, int]) -> None:
        """Loads a Parquet file of predictions whose `id` column names items, and whose others are the table's."""

    @abstractmethod
    def literal_table(self, types: Mapping[str, str], columns: Columns, bind: Any) -> str:
        """A select of the given lists, usable where nothing may be written. `bind` turns a value into a parameter."""

    @abstractmethod
    def arrays(self, statement: str, /, **params: Any) -> dict[str, Any]:
        """A numeric result without nulls, as one NumPy array a column."""

    @abstractmethod
    def relation_names(self) -> set[str]:
        """The tables and views in the store's schema."""

    @abstractmethod
    def write_parquet(self, table: sa.Table, path: Path) -> None:
        """Writes all of a table to a file in the staging folder."""

    @abstractmethod
    def load_parquet(self, table: str, path: Path) -> None:
        """Loads a file that `write_parquet` made, on any engine."""

    @abstractmethod
    def view_keeper(self) -> ViewKeeper: ...

    @abstractmethod
    def interrupt(self) -> None:
        """Stops the running statement, from another thread."""

    @abstractmethod
    def untrusted(
        self, query: str, timeout: float
    ) -> AbstractContextManager[tuple[list[str], Iterator[Sequence[Any]]]]:
        """Streams a user's query: one statement, which only reads, within a time limit. Needs a read session."""
