"""Keeps PostgreSQL's statistics current, and clears what a purge deleted."""

from __future__ import annotations

import sqlalchemy as sa

from evalstore.db.schema import metadata
from evalstore.db.session import Session

_WHAT_REMAINS = (
    "No query can read it now, but PostgreSQL keeps deleted bytes in free space, in its write-ahead log, on replicas "
    "and in backups. `vacuumdb --full` rewrites the tables, and makes readers wait meanwhile."
)


def analyze_grown_tables(session: Session) -> None:
    """Autovacuum may take a minute to notice a load, and until then users' queries would be planned for no rows."""
    grown = session.column(
        "select c.relname from pg_class c where c.relnamespace = to_regnamespace(quote_ident(current_schema()))"
        " and c.relname = any(:tables) and pg_has_role(c.relowner, 'usage')"
        " and pg_stat_get_xact_tuples_inserted(c.oid) > 0"
        " and (c.reltuples <= 0 or pg_stat_get_xact_tuples_inserted(c.oid) + pg_stat_get_mod_since_analyze(c.oid)"
        " > 0.25 * c.reltuples)",
        tables=list(metadata.tables),
    )
    if grown:
        analyze(session, grown)


def analyze(session: Session, tables: list[str]) -> None:
    # A tenth of the usual sample is enough for joins on integers.
    session.execute("set local default_statistics_target = 10")
    session.execute(f"analyze (skip_locked) {', '.join(tables)}")


def vacuum(engine: sa.Engine) -> list[str]:
    """Frees deleted rows and renews the statistics, which quote values. Neither makes a reader wait."""
    tables = ", ".join(metadata.tables)
    try:
        with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql(f"vacuum (analyze, truncate false, index_cleanup true) {tables}")
            # An empty table keeps its last statistics, and only a superuser can remove them.
            emptied = "select oid from pg_class where relname = any(:tables) and reltuples = 0"
            stale = f"from pg_statistic where starelid in ({emptied} and pg_table_is_visible(oid))"
            if connection.exec_driver_sql("show is_superuser").scalar_one() == "on":
                connection.execute(sa.text(f"delete {stale}"), {"tables": list(metadata.tables)})
                return [_WHAT_REMAINS]
    except sa.exc.DBAPIError:
        return [_WHAT_REMAINS, "The purge is done, but the VACUUM after it failed. Run `vacuumdb --analyze`."]
    return [_WHAT_REMAINS, "pg_stats may quote values of a table that is now empty, or that another role owns."]
