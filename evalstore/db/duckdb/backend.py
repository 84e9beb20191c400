"""Opens, creates, backs up and rewrites a store in DuckDB: a file, or memory."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import duckdb
import sqlalchemy as sa
from duckdb_sqlalchemy import ConnectionWrapper
from sqlalchemy.dialects import registry

from evalstore.db import scratch
from evalstore.db.backend import Backend
from evalstore.db.duckdb.files import (
    FileLock,
    duplicate,
    log_of,
    move_like,
    namesakes,
    not_a_store,
    publish,
    unused_name,
)
from evalstore.db.duckdb.session import SETTINGS, DuckSession
from evalstore.db.session import Session
from evalstore.errors import StoreError, some

T = TypeVar("T")

# Naming the dialect here saves a scan of every installed package's entry points.
registry.register("duckdb", "duckdb_sqlalchemy", "Dialect")

_CONFINE = "set enable_external_access = false; set lock_configuration = true"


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
            try:
                yield session
            except RuntimeError as error:
                if str(error) != "Query interrupted":
                    raise
                # This is how DuckDB reports Ctrl-C. Its threads may still be at work, and closing would wait for them.
                native.interrupt()
                raise KeyboardInterrupt from None
            if not session.discarded:
                transaction.commit()
    except (sa.exc.DBAPIError, duckdb.Error) as error:
        raise _failure(name, getattr(error, "orig", error)) from error
    finally:
        native.close()


def _failure(name: str, error: BaseException) -> StoreError:
    reason = str(error).partition("\n\nLINE ")[0].partition("\n\nStack Trace")[0]
    if any(sign in reason for sign in ("No space left", "File too large", "quota exceeded")):
        return StoreError(f"The disk is full, and the store {name} is as it was. {reason}")
    if isinstance(error, duckdb.CatalogException | duckdb.BinderException):
        return StoreError(f"The store {name} seems damaged; `evalstore check` says how. {reason}")
    if "checksum" in reason or "Could not read" in reason:
        return StoreError(f"The store {name} is damaged. {reason}")
    return StoreError(f"The store {name} failed: {reason}")


def _reader_spill() -> str:
    """Readers work side by side, and perhaps in a read-only folder, so each process spills into its own."""
    try:
        return str(scratch.staging_folder() / f"spill-{os.getpid()}")
    except StoreError:
        return ""


class DuckFile(Backend):
    def __init__(self, path: str, wait: float, on_wait: Callable[[str], None]) -> None:
        super().__init__(wait, on_wait)
        self.name = path
        self.path = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 - Path's raises on ~unknown
        self._lock = FileLock(self.path, path, wait, on_wait)

    def is_vacant(self) -> bool:
        with self._explained("open"):
            return not self.path.exists()

    @contextmanager
    def transaction(self, *, write: bool, files: bool = False) -> Iterator[Session]:
        with self._lock.turn():
            native = self._connect(write)
            if not (write or files):
                # A read within a read finds the settings locked already.
                with suppress(duckdb.InvalidInputException):
                    native.execute(_CONFINE)
            with _session(native, self.name) as session:
                yield session

    def create(self, first_write: Callable[[Session], T]) -> tuple[T] | None:
        if not self.path.parent.is_dir():
            raise StoreError(f"Cannot create the store {self.name}: there is no folder {self.path.parent}.")
        with self._explained("create"), self._draft() as draft:
            result = self._write_draft(draft, first_write)
            return (result,) if publish(draft, self.path, self.on_wait) else None

    def erase(self, delete: Callable[[Session], T]) -> tuple[T, list[str]]:
        # Deleted rows stay in a file's free blocks. So they are deleted in a copy, the rest goes into a fresh file,
        # and that replaces the store in one step, while the store's lock is held.
        with self._explained("rewrite"), self._held() as (_, file), self._draft() as copy, self._draft() as fresh:
            duplicate(file, copy)
            result = self._write_draft(copy, delete)
            with self._open_draft(fresh) as native:
                ((name,),) = native.execute("select replace(current_database(), '\"', '\"\"')").fetchall()
                source = str(copy).replace("'", "''")
                native.execute(f"attach '{source}' as \"{name} before\" (type duckdb, read_only)")
                native.execute(f'copy from database "{name} before" to "{name}"')
                native.execute("checkpoint")
            links = self.path.stat().st_nlink - 1
            shutil.rmtree(f"{self.path}.tmp", ignore_errors=True)
            move_like(self.path, fresh, self.path)
        warnings = []
        if others := [str(other) for other in namesakes(self.path) if other != log_of(self.path)]:
            warnings.append(
                f"These backups or leftovers may still hold it, and are yours to delete: {some(others, 50)}."
            )
        if links:
            warnings.append(f"{self.name} had other hard links, and they still hold it.")
        return result, warnings

    def migrate(self, change: Callable[[Session], T], backup_label: str) -> tuple[T, str | None]:
        with self._explained("back up"), self._held() as (native, file):
            backup = unused_name(Path(f"{self.path}.{backup_label}"), "backup")
            with self._draft() as draft:
                duplicate(file, draft)
                move_like(self.path, draft, backup)
            with _session(native.cursor(), self.name) as session:
                try:
                    return change(session), str(backup)
                except BaseException:
                    backup.unlink()
                    raise

    def _connect(self, write: bool) -> duckdb.DuckDBPyConnection:
        with self._explained("open"):
            if not self.path.exists():
                raise self.missing()
            if not self.path.is_file():
                raise not_a_store(self.name)
            spill = f"{self.path}.tmp" if write else _reader_spill()
            return self._lock.connect(write, {**SETTINGS, "temp_directory": spill})

    @contextmanager
    def _held(self) -> Iterator[tuple[duckdb.DuckDBPyConnection, BinaryIO]]:
        """The writer's lock, and the file's bytes with every commit in them."""
        # The file is closed last, because that drops the lock.
        with self._lock.turn(), ExitStack() as last, self._connect(write=True) as native:
            native.execute("checkpoint")
            # Once the file is replaced, the log of that name is another writer's.
            native.execute("pragma disable_checkpoint_on_shutdown")
            yield native, last.enter_context(self.path.open("rb"))

    @contextmanager
    def _draft(self) -> Iterator[Path]:
        scratch.sweep_drafts(self.path)
        with scratch.draft_folder(self.path) as folder:
            yield folder / self.path.name

    def _open_draft(self, draft: Path) -> duckdb.DuckDBPyConnection:
        return duckdb.connect(f"duckdb:{draft}", config={**SETTINGS, "temp_directory": f"{draft}.tmp"})

    def _write_draft(self, draft: Path, work: Callable[[Session], T]) -> T:
        with self._open_draft(draft) as native:
            with _session(native.cursor(), self.name) as session:
                result = work(session)
            # Closing would do this too, but would keep a failure to itself.
            native.execute("checkpoint")
        return result

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot {action} the store {self.name}: {error.strerror or error}.") from error
        except duckdb.Error as error:
            raise _failure(self.name, error) from error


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
    def transaction(self, *, write: bool, files: bool = False) -> Iterator[Session]:
        if self._root is None:
            raise self.missing()
        with self._turn, _session(self._root.cursor(), self.name) as session:
            if not write:
                session.discard()
            yield session

    def create(self, first_write: Callable[[Session], T]) -> tuple[T] | None:
        with self._turn:
            if self._root is not None:
                return None
            root = duckdb.connect(config=SETTINGS)
            # Files are out of reach, apart from the folder in which ingest stages its own.
            root.execute("set temp_directory = ?", [str(scratch.staging_folder() / f"spill-{id(self)}")])
            root.execute("set allowed_directories = [?]", [str(scratch.staging_folder())])
            root.execute(_CONFINE)
            with _session(root.cursor(), self.name) as session:
                result = first_write(session)
            self._root = root
        return (result,)

    def close(self) -> None:
        if self._root is not None:
            self._root.close()
            self._root = None
