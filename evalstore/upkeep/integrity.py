"""What holds for every table, whatever it stores: it exists, can be read, has unique keys and refers to real rows."""

from __future__ import annotations

from collections.abc import Iterator

import sqlalchemy as sa

from evalstore.db.schema import REFERENCES, metadata
from evalstore.db.session import Session
from evalstore.errors import counted
from evalstore.rows import FaultRow

_ROWS_AT_ONCE = 4_000_000


def tables_with(column: str) -> list[str]:
    """Those that refer to others come first, which is the order in which rows can be deleted."""
    return [table.name for table in reversed(metadata.sorted_tables) if column in table.columns]


def missing_tables(session: Session) -> Iterator[FaultRow]:
    present = session.relation_names()
    for name, table in metadata.tables.items():
        if name not in present:
            yield FaultRow(None, name, "The table is missing.", table.info["derived"])
        elif lacking := set(table.columns.keys()).difference(_columns_of(session, name)):
            yield FaultRow(None, name, f"The table lacks {', '.join(sorted(lacking))}.", False)


def view_faults(session: Session) -> Iterator[FaultRow]:
    for name, state in session.view_keeper().faulty().items():
        yield FaultRow(None, name, f"The view is {state}.", True)


def row_faults(session: Session, table: sa.Table) -> Iterator[FaultRow]:
    key, derived = table.info["key"], table.info["derived"]
    # Reading every value makes the engine verify each block's checksum.
    rows, *_ = session.rows(f"select count(*), {', '.join(map(_reading, table.columns))} from {table.name}")[0]
    repeats = sum(
        session.column(
            f"select count(*) from (select 1 as one from {table.name} where {part} group by {', '.join(key)}"
            " having count(*) > 1) r"
        )[0]
        for part in _parts(session, table, rows)
    )
    if repeats:
        yield FaultRow(None, table.name, f"{counted(repeats, 'key is', 'keys are')} repeated.", derived)
    for column, parent, dangling in _references(table):
        if count := session.column(f"select count(*) from {table.name} where {dangling}")[0]:
            fault = f"{counted(count, 'row has', 'rows have')} a {column} that {parent} lacks."
            yield FaultRow(None, table.name, fault, derived)


def mend_structure(session: Session) -> None:
    """Restores derived tables and views, and drops derived rows that belong to nothing."""
    present = session.relation_names()
    for table in metadata.sorted_tables:
        if table.info["derived"]:
            if table.name not in present:
                table.create(session.connection)
            for _, _, dangling in _references(table):
                session.execute(f"delete from {table.name} where {dangling}")
    keeper = session.view_keeper()
    faulty = keeper.faulty()
    if "changed" in faulty.values():
        with keeper.set_aside():
            pass
    else:
        keeper.create(list(faulty))


def _columns_of(session: Session, table: str) -> list[str]:
    with session.connection.execute(sa.text(f"select * from {table} limit 0")) as result:
        return list(result.keys())


def _reading(column: sa.Column[object]) -> str:
    if isinstance(column.type, sa.Integer | sa.Double):
        return f"sum(sign({column.name}))"
    return f"sum(length(cast({column.name} as varchar)))"


def _parts(session: Session, table: sa.Table, rows: int) -> list[str]:
    """Conditions that split a large table by the first column of its key, to bound a statement's memory."""
    if rows <= _ROWS_AT_ONCE:
        return ["true"]
    lead = table.info["key"][0]
    parts, first, size = [], None, 0
    for value, count in session.rows(f"select {lead}, count(*) from {table.name} group by {lead} order by {lead}"):
        first, size = value if first is None else first, size + count
        if size >= _ROWS_AT_ONCE:
            parts.append(f"{lead} between {first} and {value}")
            first, size = None, 0
    return parts if first is None else [*parts, f"{lead} >= {first}"]


def _references(table: sa.Table) -> Iterator[tuple[str, str, str]]:
    """Each referring column, its parent table, and the condition that a row's parent is absent."""
    for column in table.columns:
        parent, key = REFERENCES.get(column.name, (table.name, column.name))
        if (parent, key) != (table.name, column.name):
            own = f"{table.name}.{column.name}"
            yield (
                column.name,
                parent,
                f"{own} is not null and not exists (select 1 from {parent} p where p.{key} = {own})",
            )
