"""Writes a file whole or not at all, and never over a store."""

from __future__ import annotations

import os
import shutil
import uuid
from pathlib import Path

from evalstore.db.database import Database
from evalstore.db.duckdb.backend import DuckFile
from evalstore.errors import InputError


class OutputFile:
    """Checks the place at once, so that a mistake costs no wait."""

    def __init__(self, output: str | os.PathLike[str], database: Database) -> None:
        self.name = os.fspath(output)
        if self.name in ("", "-"):
            raise InputError("Name a file to write to.")
        try:
            self._path = Path(self.name).expanduser().resolve()
            self._check(database)
        except (OSError, RuntimeError, ValueError) as error:
            raise self._failure(error) from None

    def write(self, content: bytes) -> None:
        draft = self._path.with_name(f".evalstore-{uuid.uuid4().hex}.tmp")
        try:
            with draft.open("xb") as file:
                if self._path.exists():
                    shutil.copymode(self._path, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
        except OSError as error:
            raise self._failure(error) from None
        finally:
            if draft.exists():
                draft.unlink()

    def _check(self, database: Database) -> None:
        path = self._path
        if isinstance(database.backend, DuckFile):
            store = database.backend.path
            if path in (store, Path(f"{store}.wal")) or (path.exists() and store.exists() and path.samefile(store)):
                raise InputError(f"{self.name} is the store itself. Write to another file.")
        if path.suffix == ".duckdb":
            raise InputError(f"{self.name} is named like a store. Write to another file.")
        if path.is_dir() or self.name.endswith(("/", os.sep)):
            raise InputError(f"{self.name} is a folder. Name a file to write to.")
        if path.exists() and not path.is_file():
            raise InputError(f"{self.name} is not an ordinary file. Name one to write to.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {self.name}: its folder does not exist.")

    def _failure(self, error: Exception) -> InputError:
        return InputError(f"Cannot write {self.name}: {getattr(error, 'strerror', None) or error}.")
