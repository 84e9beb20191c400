"""A store in PostgreSQL."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import sqlalchemy as sa

from evalstore.db import postgres_upkeep, postgres_url
from evalstore.db.backend import Backend
from evalstore.db.session import Session
from evalstore.errors import StoreError

T = TypeVar("T")

_WRITER_LOCK = 0x6576616C73746F72  # "evalstor"

# A run that was loaded a moment ago has no statistics, and a plan made for one row takes hours on a million. These
# settings make plans independent of statistics: hash joins, in the order written, fed by the index on the run.
PLANNER = {
    "enable_nestloop": "off",
    "enable_mergejoin": "off",
    "enable_seqscan": "off",
    "join_collapse_limit": "1",
    "jit": "off",
    "work_mem": "256MB",
}

# Whatever the server's defaults, values travel as text without loss, and quotes mean what the standard says.
_EXACT = {"extra_float_digits": "3", "standard_conforming_strings": "on", "datestyle": "ISO"}


class Postgres(Backend):
    def __init__(self, address: str, wait: float, on_wait: Callable[[str], None]) -> None:
        """`address` is the URL without its scheme."""
        super().__init__(wait, on_wait)
        try:
            self.name, connect = postgres_url.parse(address)
        except ImportError:
            raise StoreError(
                'PostgreSQL needs the postgres extra. In a clone of evalstore, run: pip install ".[postgres]"'
            ) from None
        self._engine = sa.create_engine(
            "postgresql+psycopg://", creator=connect, poolclass=sa.NullPool, hide_parameters=True
        )

    def is_vacant(self) -> bool:
        with self.transaction(write=False) as session:
            return not session.relation_names()

    @contextmanager
    def transaction(self, *, write: bool, files: bool = False) -> Iterator[Session]:
        import psycopg

        from evalstore.db.postgres_session import PostgresSession

        stage = "connecting"
        try:
            with self._engine.connect() as connection:
                stage = "working"
                transaction = connection.begin()
                session = PostgresSession(connection)
                # A writer must see what was committed while it waited; a reader must see one moment throughout.
                level = "read committed" if write else "repeatable read, read only"
                session.execute(f"set transaction isolation level {level}")
                chosen = {**PLANNER, **_EXACT, "lock_timeout": str(max(1, int(min(self.wait, 2e6) * 1000)))}
                settings = ", ".join(f"set_config('{name}', '{value}', true)" for name, value in chosen.items())
                session.execute(f"select {settings}")
                if write:
                    self._take_turn(session)
                yield session
                if write and not session.discarded:
                    postgres_upkeep.analyze_grown_tables(session)
                    stage = "committing"
                    transaction.commit()
            return
        except (sa.exc.DBAPIError, psycopg.Error) as error:
            failure = self._failure(getattr(error, "orig", error), stage)
        # Raised out here so that it has no context: the driver's error keeps the connection, password and all.
        raise failure

    def create(self, first_write: Callable[[Session], T]) -> tuple[T] | None:
        with self.transaction(write=True) as session:
            return None if session.relation_names() else (first_write(session),)

    def erase(self, delete: Callable[[Session], T]) -> tuple[T, list[str]]:
        result, _ = super().erase(delete)
        return result, postgres_upkeep.vacuum(self._engine)

    def _failure(self, error: Exception, stage: str) -> StoreError:
        state = getattr(error, "sqlstate", None) or ""
        reason = " ".join(str(error).partition("\nLINE ")[0].partition("\nCONTEXT:")[0].split())
        if stage == "connecting":
            return StoreError(f"Cannot reach the store {self.name}: {reason}")
        if state.startswith(("08", "57P")) or (not state and type(error).__name__ == "OperationalError"):
            effect = "The write is either whole or absent" if stage == "committing" else "Nothing was changed"
            return StoreError(f"The connection to {self.name} was lost. {effect}; run the command again. ({reason})")
        if state == "53100":
            return StoreError(f"The server's disk is full, and the store {self.name} is as it was. ({reason})")
        if state == "55P03":
            return StoreError(f"After {self.wait:g} s, another connection still locks a table of {self.name}.")
        if state in ("42P01", "42703"):
            return StoreError(f"The store {self.name} seems damaged; `evalstore check` says how. ({reason})")
        return StoreError(f"The store {self.name} failed: {reason}")

    def _take_turn(self, session: Session) -> None:
        if session.column(f"select pg_try_advisory_xact_lock({_WRITER_LOCK})")[0]:
            return
        self.on_wait(f"Waiting for another writer of {self.name}.")
        try:
            with session.connection.begin_nested():
                session.execute(f"select pg_advisory_xact_lock({_WRITER_LOCK})")
            return
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlstate", None) != "55P03":
                raise
        holders = session.column(
            "select pid from pg_locks where locktype = 'advisory' and granted"
            f" and (classid::bigint << 32 | objid::bigint) = {_WRITER_LOCK}"
            " and database = (select oid from pg_database where datname = current_database())"
        )
        who = "".join(f" (server process {pid})" for pid in holders)
        raise StoreError(f"After {self.wait:g} s, another writer{who} still holds {self.name}.")
