"""A store in DuckDB: a file, or memory."""

from __future__ import annotations

import os
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import sqlalchemy as sa
from duckdb_sqlalchemy import ConnectionWrapper
from sqlalchemy.dialects import registry

from evalstore.db.backend import Backend
from evalstore.db.duck_session import DuckSession
from evalstore.db.session import Session
from evalstore.errors import StoreError

T = TypeVar("T")

# Naming the dialect here saves a scan of every installed package's entry points.
registry.register("duckdb", "duckdb_sqlalchemy", "Dialect")

SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Larger work spills to disk. Each thread needs room of its own.
    "memory_limit": f"{max(1200, 256 * (os.cpu_count() or 1))}MB",
}
_READ_SETTINGS = {**SETTINGS, "enable_external_access": False, "lock_configuration": True}


@contextmanager
def _session(native: duckdb.DuckDBPyConnection, name: str) -> Iterator[Session]:
    """One transaction, after which the connection is closed."""
    engine = sa.create_engine(
        "duckdb://", creator=lambda: ConnectionWrapper(native), poolclass=sa.NullPool, hide_parameters=True
    )
    try:
        with engine.connect() as connection:
            transaction = connection.begin()
            session = DuckSession(connection)
            yield session
            if not session.discarded:
                transaction.commit()
    except (sa.exc.DBAPIError, duckdb.Error) as error:
        raise StoreError(f"The store {name} failed: {getattr(error, 'orig', error)}") from error
    finally:
        native.close()


@cache
def _turn(path: Path) -> threading.RLock:
    """DuckDB's file lock is the process's, so threads need one of their own."""
    return threading.RLock()


class DuckFile(Backend):
    def __init__(self, path: str, wait: float, on_wait: Callable[[str], None]) -> None:
        super().__init__(wait, on_wait)
        self.name = path
        self.path = Path(path).expanduser().resolve()

    def is_vacant(self) -> bool:
        return not self.path.exists()

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Session]:
        if not _turn(self.path).acquire(timeout=self.wait):
            raise StoreError(f"Another thread of this process has held {self.name} for {self.wait:g} s.")
        try:
            with _session(self._connect(write), self.name) as session:
                yield session
        finally:
            _turn(self.path).release()

    def create(self, first_write: Callable[[Session], T]) -> tuple[T] | None:
        from evalstore.db.migrations import create_schema

        # Built aside and linked into place, so that no one ever sees half a store.
        draft = self.path.with_name(f"{self.path.name}.{os.urandom(4).hex()}.new")
        try:
            with _session(duckdb.connect(draft, config=SETTINGS), self.name) as session:
                create_schema(session)
                result = first_write(session)
            if Path(f"{draft}.wal").exists():
                raise StoreError(f"The store {self.name} could not be written out. Is the disk full?")
            os.link(draft, self.path)
        except FileExistsError:
            return None
        except (OSError, duckdb.Error) as error:
            raise StoreError(f"Cannot create the store {self.name}: {error}") from error
        finally:
            draft.unlink(missing_ok=True)
            Path(f"{draft}.wal").unlink(missing_ok=True)
        return (result,)

    def _connect(self, write: bool) -> duckdb.DuckDBPyConnection:
        self._require_duckdb_file()
        deadline, told = time.monotonic() + self.wait, False
        while True:
            try:
                return duckdb.connect(self.path, read_only=not write, config=SETTINGS if write else _READ_SETTINGS)
            except duckdb.Error as error:
                if "lock" not in str(error).lower().split():
                    raise StoreError(f"Cannot open the store {self.name}: {error}") from error
                held = re.search(r"held in (.+?\(PID \d+\))", str(error))
                holder = held[1] if held else "another process"
            if time.monotonic() >= deadline:
                raise StoreError(
                    f"After {self.wait:g} s, {self.name} is still held by {holder}. A DuckDB file serves one "
                    "process at a time; for a team, use PostgreSQL (--db postgresql://...)."
                )
            if not told:
                self.on_wait(f"Waiting for {self.name}, which is held by {holder}.")
                told = True
            time.sleep(random.uniform(0.05, 0.3))

    def _require_duckdb_file(self) -> None:
        # DuckDB would open a CSV or Parquet file as if it were a database.
        try:
            with self.path.open("rb") as file:
                header = file.read(12)
        except FileNotFoundError:
            raise self.missing() from None
        except OSError as error:
            raise StoreError(f"Cannot open the store {self.name}: {error.strerror}.") from error
        if header[8:] != b"DUCK":
            raise StoreError(f"{self.name} is not an evalstore store. It was left untouched.")


class DuckMemory(Backend):
    """Lives until it is closed."""

    name = ":memory:"

    def __init__(self, wait: float, on_wait: Callable[[str], None]) -> None:
        super().__init__(wait, on_wait)
        self._root: duckdb.DuckDBPyConnection | None = None
        self._turn = threading.RLock()

    def is_vacant(self) -> bool:
        return self._root is None

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[Session]:
        if self._root is None:
            raise self.missing()
        with self._turn, _session(self._root.cursor(), self.name) as session:
            if not write:
                session.discard()
            yield session

    def create(self, first_write: Callable[[Session], T]) -> tuple[T] | None:
        from evalstore.db.migrations import create_schema
        from evalstore.db.staging import staging_folder

        with self._turn:
            if self._root is not None:
                return None
            root = duckdb.connect(config=SETTINGS)
            # Files are out of reach, apart from the folder in which ingest stages its own.
            root.execute("set temp_directory = ?", [str(staging_folder() / f"spill-{id(self)}")])
            root.execute("set allowed_directories = [?]", [str(staging_folder())])
            root.execute("set enable_external_access = false; set lock_configuration = true")
            with _session(root.cursor(), self.name) as session:
                create_schema(session)
                result = first_write(session)
            self._root = root
        return (result,)

    def close(self) -> None:
        if self._root is not None:
            self._root.close()
            self._root = None
