"""Rewrites a PostgreSQL store's files after a purge, since a delete leaves its rows' bytes in them."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from evalstore.db.schema import metadata
from evalstore.errors import some

_FILES = "select relname, relfilenode from pg_class where relname = any(%s) and pg_table_is_visible(oid)"
_EMPTY = "select oid, relname from pg_class where relname = any(%s) and reltuples = 0 and pg_table_is_visible(oid)"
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
    tables, warnings = list(map(str, metadata.tables)), []
    native.execute("select set_config('lock_timeout', %s, false)", [str(max(1, int(min(wait, 2e6) * 1000)))])
    native.execute(f"analyze {', '.join(tables)}")
    # An empty table keeps its last statistics, and only a superuser can remove them.
    empty = dict(native.execute(_EMPTY, [tables]).fetchall())
    if native.info.parameter_status("is_superuser") == "on":
        native.execute("delete from pg_statistic where starelid = any(%s)", [list(empty)])
    elif native.execute(
        "select 1 from pg_stats where schemaname = current_schema() and tablename = any(%s)", [list(empty.values())]
    ).fetchall():
        warnings.append("pg_stats may quote values of a table that is now empty. Only a superuser can remove them.")
    if not _outlast_older_transactions(native, wait, on_wait):
        warnings.append(
            f"A transaction that began before the purge is still open after {wait:g} s, so the purged bytes stay in "
            f"PostgreSQL's files. Once it has ended, {MEND}"
        )
        return warnings
    tables.append("pg_statistic")
    before = set(native.execute(_FILES, [tables]).fetchall())
    # Each table is a transaction of its own, so this holds one lock at a time.
    native.execute(f"vacuum full {', '.join(tables)}")
    # A table that this role may not rewrite is skipped without an error, and keeps its file.
    if skipped := sorted(name for name, _ in before.intersection(native.execute(_FILES, [tables]).fetchall())):
        warnings.append(
            f"This role may not rewrite {some(skipped)}, so purged bytes may stay in PostgreSQL's files. "
            f"Run by the database's owner, {MEND}"
        )
    return warnings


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
