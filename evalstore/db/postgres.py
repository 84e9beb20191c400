"""A store in PostgreSQL."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import sqlalchemy as sa

from evalstore.db.backend import Backend
from evalstore.db.session import Session
from evalstore.errors import InputError, StoreError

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


class Postgres(Backend):
    def __init__(self, location: str, wait: float, on_wait: Callable[[str], None]) -> None:
        super().__init__(wait, on_wait)
        try:
            url = sa.make_url(location)
        except (sa.exc.ArgumentError, ValueError):
            raise InputError("The PostgreSQL URL is malformed. Its form is postgresql://USER@HOST:PORT/NAME.") from None
        self.name = url._replace(drivername="postgresql", password=None, query={}).render_as_string()  # type: ignore[arg-type]
        try:
            self._engine = sa.create_engine(
                url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool, hide_parameters=True
            )
        except ImportError:
            raise StoreError(
                'PostgreSQL needs the postgres extra. In a clone of evalstore, run: pip install ".[postgres]"'
            ) from None

    def is_vacant(self) -> bool:
        with self.transaction(write=False) as session:
            return not session.relation_names()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Session]:
        import psycopg

        from evalstore.db.postgres_session import PostgresSession

        try:
            with self._engine.connect() as connection:
                transaction = connection.begin()
                session = PostgresSession(connection)
                # A writer must see what was committed while it waited; a reader must see one moment throughout.
                level = "read committed" if write else "repeatable read, read only"
                session.execute(f"set transaction isolation level {level}")
                settings = ", ".join(f"set_config('{name}', '{value}', true)" for name, value in PLANNER.items())
                session.execute(f"select {settings}")
                if write:
                    self._take_turn(session)
                yield session
                if write and not session.discarded:
                    transaction.commit()
        except (sa.exc.DBAPIError, psycopg.Error) as error:
            raise StoreError(f"The store {self.name} failed: {getattr(error, 'orig', error)}") from None

    def create(self, first_write: Callable[[Session], T]) -> tuple[T] | None:
        from evalstore.db.migrations import create_schema

        with self.transaction(write=True) as session:
            if session.relation_names():
                return None
            create_schema(session)
            return (first_write(session),)

    def _take_turn(self, session: Session) -> None:
        if session.column(f"select pg_try_advisory_xact_lock({_WRITER_LOCK})")[0]:
            return
        self.on_wait(f"Waiting for another writer of {self.name}.")
        session.execute(f"set local lock_timeout = {max(1, int(self.wait * 1000))}")
        try:
            session.execute(f"select pg_advisory_xact_lock({_WRITER_LOCK})")
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlstate", None) != "55P03":
                raise
            raise StoreError(f"After {self.wait:g} s, another writer still holds {self.name}.") from None
