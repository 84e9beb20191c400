"""Opens transactions on a store, whichever engine holds it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import sqlalchemy as sa

from evalstore.db import schema
from evalstore.db.backend import Backend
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
    def read(self, *, files: bool = False) -> Iterator[Session]:
        with self.backend.transaction(write=False, files=files) as session:
            self._require_current(session)
            yield session

    @contextmanager
    def write(self) -> Iterator[Session]:
        with self.backend.transaction(write=True) as session:
            self._require_current(session)
            yield session

    def write_or_create(self, work: Callable[[Session], T]) -> T:
        """Runs a write that may be the store's first. `work` runs again if another process creates the store first."""

        def first_write(session: Session) -> T:
            from evalstore.db.migrations import create_schema

            create_schema(session)
            return work(session)

        if self.backend.is_vacant() and (created := self.backend.create(first_write)):
            return created[0]
        with self.write() as session:
            return work(session)

    def erase(self, delete: Callable[[Session], T]) -> tuple[T, list[str]]:
        """Runs a write whose deleted rows should leave no trace, and warns of where they may still lie."""

        def checked(session: Session) -> T:
            self._require_current(session)
            return delete(session)

        return self.backend.erase(checked)

    def close(self) -> None:
        self.backend.close()

    def revision(self, session: Session) -> str:
        """The store's schema revision, read without Alembic."""
        names = session.relation_names()
        if not names and self.backend.is_vacant():
            raise self.backend.missing()
        found = (
            session.column(sa.select(sa.table("alembic_version", sa.column("version_num"))))
            if {"alembic_version", "es_datasets"} <= names
            else []
        )
        if len(found) != 1:
            raise StoreError(f"{self.name} is a database, but not an evalstore store. It was left untouched.")
        require_known(str(found[0]), self.name)
        return str(found[0])

    def _require_current(self, session: Session) -> None:
        if (found := self.revision(session)) != schema.FORMAT:
            raise StoreError(
                f"The store {self.name} is too old: it has schema {found}, and this program needs {schema.FORMAT}. "
                "Run `evalstore upgrade`."
            )


def require_known(revision: str, name: str) -> None:
    if revision > schema.FORMAT:
        raise StoreError(
            f"This program is too old for {name}: it knows schema {schema.FORMAT}, and the store has {revision}. "
            "Install a newer evalstore."
        )


def is_path(location: str) -> bool:
    """False for anything like a URL or a connection string, which may hold a password and must not be repeated."""
    return not re.search(r"://|^postgres(ql)?(\+\w+)?:|(^|[\s?&;])password\s*=", location, re.IGNORECASE)


def _backend(location: str, wait: float, on_wait: Callable[[str], None]) -> Backend:
    scheme, is_url, rest = location.partition("://")
    if is_url and scheme.lower().partition("+")[0] in ("postgresql", "postgres"):
        from evalstore.db.postgres.backend import Postgres

        return Postgres(rest, wait, on_wait)
    if not is_path(location) and scheme != "duckdb":
        what = f"{scheme}://" if is_url and re.fullmatch(r"[\w+:-]+", scheme) else "this"
        raise InputError(f"A store is a DuckDB file or a postgresql:// URL; {what} is neither.")
    if "\0" in location:
        raise InputError("The store's path holds a NUL.")
    if not location:
        raise InputError("The store's path is empty.")
    from evalstore.db.duckdb.backend import DuckFile, DuckMemory

    path = rest.removeprefix("/") if is_url else location
    return DuckMemory(wait, on_wait) if path == ":memory:" else DuckFile(path, wait, on_wait)
