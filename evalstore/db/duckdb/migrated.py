"""Keeps the migrated copy through which a DuckDB store in an older format is read.

A copy lies beside its store, where anyone's upgrade or purge finds it, or among the temporary files if that folder is
read-only. Its name holds its owner and a digest of the store's state, so a write to the store orphans it.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from evalstore.db import schema
from evalstore.db.duckdb.files import log_of
from evalstore.db.scratch import locked
from evalstore.errors import StoreError

_HEADER_BYTES = 3 * 4096  # they count the checkpoints, which a coarse clock might hide
_ORIGIN = "origin"  # in a temporary folder, the file that holds the store's path


def find_or_make(store: Path, file: BinaryIO, make: Callable[[Path], None]) -> Path:
    """Returns the copy of the store as it is, calling `make` if there is none. The caller holds the store's lock."""
    name = f"{store.name}.{_user()}-{_state(store, file)}.migrated"
    if _is_own(beside := store.with_name(name)):
        return beside
    is_writable = os.access(store.parent, os.W_OK) and store.parent.stat().st_mode & 0o222
    with locked(store.parent if is_writable else _private_root()):
        copy = beside if is_writable else _temporary_folder(store) / name
        if not _is_own(copy):
            _remove(copy.parent, store, str(_user()))
            if not is_writable:
                _sweep_temporary_folders()
                copy.parent.mkdir(exist_ok=True)
                copy.with_name(_ORIGIN).write_bytes(bytes(store))
            make(copy)
    return copy


def remove_all(store: Path) -> None:
    """Deletes everyone's copies beside the store, and this user's among the temporary files."""
    _remove(store.parent, store, r"\d+")
    shutil.rmtree(_temporary_folder(store), ignore_errors=True)


def _remove(folder: Path, store: Path, owner: str) -> None:
    is_copy = re.compile(rf"{re.escape(store.name)}\.{owner}-[0-9a-f]{{16}}\.migrated").fullmatch
    for path in folder.glob("*.migrated"):
        if is_copy(path.name):
            # In a folder with the sticky bit another user's stays, and a purge names it.
            with suppress(PermissionError):
                path.unlink(missing_ok=True)


def _sweep_temporary_folders() -> None:
    """Deletes the copies of stores that have changed or gone, which another user's upgrade or purge cannot reach."""
    for origin in _root().glob(f"*/{_ORIGIN}"):
        with suppress(OSError):
            if Path(os.fsdecode(origin.read_bytes())).stat().st_mtime <= origin.stat().st_mtime:
                continue
        shutil.rmtree(origin.parent, ignore_errors=True)


def _state(store: Path, file: BinaryIO) -> str:
    found = [path.stat() for path in (store, log_of(store)) if path.exists()]
    file.seek(0)
    marks = [schema.FORMAT, *((each.st_ino, each.st_size, each.st_mtime_ns) for each in found)]
    return _digest(repr(marks).encode() + file.read(_HEADER_BYTES))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _user() -> int:
    return 0 if sys.platform == "win32" else os.geteuid()


def _is_own(path: Path) -> bool:
    """Says whether a file exists and is this user's. In a shared folder, anyone could have put one there."""
    return path.exists() and path.lstat().st_uid == _user()


def _root() -> Path:
    return Path(tempfile.gettempdir(), f"evalstore-migrated-{_user()}")


def _private_root() -> Path:
    (root := _root()).mkdir(mode=0o700, exist_ok=True)
    if not _is_own(root):
        raise StoreError(f"{root} belongs to another user. TMPDIR names another place for temporary files.")
    return root


def _temporary_folder(store: Path) -> Path:
    return _root() / _digest(bytes(store))
