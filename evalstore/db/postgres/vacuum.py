"""Rewrites a PostgreSQL store's files after a purge, since a delete leaves its rows' bytes in them."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from evalstore.db.schema import metadata
from evalstore.errors import some

_FILES = "select relname, relfilenode from pg_class where relname = any(%s) and pg_table_is_visible(oid)"
_EMPTY_WITH_STATISTICS = """
    select distinct relname from pg_class join pg_stats on schemaname = current_schema() and tablename = relname
    where relname = any(%s) and reltuples = 0 and pg_table_is_visible(oid)
"""
_BLANKS: dict[type, str] = {sa.String: "''", sa.Boolean: "false", sa.DateTime: "'epoch'"}
# A rewrite keeps every row that an older transaction might see. Writers count in any database of the server.
_HAS_OLDER_TRANSACTIONS = """
    with purge as (select age((%(xid)s::bigint %% 4294967296)::text::xid) as age)
    select txid_snapshot_xmin(txid_current_snapshot()) <= %(xid)s
        or exists (
            select from pg_stat_activity, purge where age(backend_xmin) >= purge.age and pid <> pg_backend_pid()
                and coalesce(datname, current_database()) = current_database()
        )
        or exists (select from pg_replication_slots, purge where age(xmin) >= purge.age)
"""
MEND = "`vacuumdb --full --analyze` removes them."


def rewrite(native: Any, wait: float, on_wait: Callable[[str], None]) -> list[str]:
    """Rewrites evalstore's tables and the statistics, which quote values. Returns warnings of what stays."""
    native.autocommit = True
    tables = list(map(str, metadata.tables))
    native.execute("select set_config('lock_timeout', %s, false)", [str(max(1, int(min(wait, 2e6) * 1000)))])
    native.execute(f"analyze {', '.join(tables)}")
    _blank_old_statistics(native)
    if not _outlast_older_transactions(native, wait, on_wait):
        return [
            f"A transaction that began before the purge is still open after {wait:g} s, so the purged bytes stay in "
            f"PostgreSQL's files. Once it has ended, {MEND}"
        ]
    tables.append("pg_statistic")
    before = set(native.execute(_FILES, [tables]).fetchall())
    # Each table is a transaction of its own, so this holds one lock at a time.
    native.execute(f"vacuum full {', '.join(tables)}")
    # A table that this role may not rewrite is skipped without an error, and keeps its file.
    if skipped := sorted(name for name, _ in before.intersection(native.execute(_FILES, [tables]).fetchall())):
        return [
            f"This role may not rewrite {some(skipped)}, so purged bytes may stay in PostgreSQL's files. "
            f"Run by the database's owner, {MEND}"
        ]
    return []


def _blank_old_statistics(native: Any) -> None:
    """An empty table keeps its last statistics, so each is analysed with a blank row that nobody else sees."""
    if empty := [name for (name,) in native.execute(_EMPTY_WITH_STATISTICS, [list(map(str, metadata.tables))])]:
        with native.transaction():
            deletes = []
            # Every table gets a row, for the foreign keys.
            for table in metadata.sorted_tables:
                blanks = ", ".join(_BLANKS.get(type(column.type), "-1") for column in table.columns)
                insert = (
                    f"insert into {table.name} ({', '.join(table.columns.keys())}) values ({blanks}) returning ctid"
                )
                deletes.append(f"delete from {table.name} where ctid = '{native.execute(insert).fetchone()[0]}'")
            native.execute("; ".join([f"analyze {', '.join(empty)}", *reversed(deletes)]))


def _outlast_older_transactions(native: Any, wait: float, on_wait: Callable[[str], None]) -> bool:
    ((xid,),) = native.execute("select txid_current()").fetchall()
    began, told = time.monotonic(), False
    while native.execute(_HAS_OLDER_TRANSACTIONS, {"xid": xid}).fetchall()[0][0]:
        if (waited := time.monotonic() - began) >= wait:
            return False
        if waited > 1 and not told:
            on_wait("Waiting for older transactions to end, so that the purged rows can leave the server's files.")
            told = True
        time.sleep(0.05)
    return True
