"""Opens transactions on a store, whichever engine holds it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from evalstore.db.backend import Backend
from evalstore.db.schema import REVISION
from evalstore.db.session import Session
from evalstore.errors import InputError, StoreError

T = TypeVar("T")


class Database:
    def __init__(
        self,
        location: str,
        wait: float = 60,
        on_wait: Callable[[str], None] | None = None,
        on_progress: Callable[[str, int, int], None] | None = None,
    ) -> None:
        self.backend = _backend(location, wait, on_wait or (lambda message: None))
        self.name = self.backend.name
        self.progress = on_progress or (lambda what, done, total: None)

    @contextmanager
    def read(self) -> Iterator[Session]:
        with self.backend.transaction(write=False) as session:
            self._require_current(session)
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self.backend.transaction(write=True) as session:
            self._require_current(session)
            yield session

    def write_or_create(self, work: Callable[[Session], T]) -> T:
        """Runs a write that may be the store's first. `work` runs again if another process creates the store first."""
        if self.backend.is_vacant() and (created := self.backend.create(work)):
            return created[0]
        with self.write() as session:
            return work(session)

    def close(self) -> None:
        self.backend.close()

    def revision(self, session: Session) -> str:
        """The store's schema revision, read without Alembic."""
        names = session.relation_names()
        if not names:
            raise self.backend.missing()
        found = (
            session.column("select version_num from alembic_version")
            if {"alembic_version", "es_datasets"} <= names
            else []
        )
        if len(found) != 1:
            raise StoreError(f"{self.name} is a database, but not an evalstore store. It was left untouched.")
        return str(found[0])

    def _require_current(self, session: Session) -> None:
        found = self.revision(session)
        if found < REVISION:
            raise StoreError(
                f"The store {self.name} is too old: it has schema {found}, and this program needs {REVISION}. "
                "Run `evalstore upgrade`."
            )
        if found != REVISION:
            raise StoreError(
                f"This program is too old for {self.name}: it knows schema {REVISION}, and the store has {found}. "
                "Install a newer evalstore."
            )


def _backend(location: str, wait: float, on_wait: Callable[[str], None]) -> Backend:
    scheme, is_url, rest = location.partition("://")
    if scheme.partition("+")[0] in ("postgresql", "postgres") and is_url:
        from evalstore.db.postgres import Postgres

        return Postgres(location, wait, on_wait)
    if is_url and scheme != "duckdb":
        raise InputError(f"A store is a DuckDB file or a postgresql:// URL; {scheme}:// is neither.")
    if not location:
        raise InputError("The store's path is empty.")
    from evalstore.db.duck import DuckFile, DuckMemory

    path = rest.removeprefix("/") if is_url else location
    return DuckMemory(wait, on_wait) if path == ":memory:" else DuckFile(path, wait, on_wait)
