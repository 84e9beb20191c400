"""Folders for work in progress. Each is locked while its process lives, so what a kill leaves can be told and swept."""

from __future__ import annotations

import atexit
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from evalstore.errors import StoreError

_STAGING = "evalstore-staging"


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Locks a folder, and says whether it could: another process may have the lock, and some systems have none."""
    with ExitStack() as stack:
        taken = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                taken = True
        yield taken


@contextmanager
def draft_folder(beside: Path) -> Iterator[Path]:
    """Makes a private folder `NAME.XXXXXXXX.new`, which is removed afterwards with all that is still in it."""
    while True:
        folder = beside.with_name(f"{_stem(beside)}.{os.urandom(4).hex()}.new")
        folder.mkdir(mode=0o700)
        with locked(folder):
            # Until it was locked, a sweep could take it for a leftover.
            if folder.exists():
                owner = os.getpid()
                try:
                    yield folder
                finally:
                    if os.getpid() == owner:
                        shutil.rmtree(folder, ignore_errors=True)
                return


def sweep_drafts(beside: Path) -> None:
    """Removes the drafts of processes that have died."""
    is_draft = re.compile(re.escape(_stem(beside)) + r"\.[0-9a-f]{8}\.new").fullmatch
    with suppress(OSError):
        for folder in [path for path in beside.parent.iterdir() if is_draft(path.name)]:
            with locked(folder, wait=False) as abandoned:
                if abandoned:
                    shutil.rmtree(folder, ignore_errors=True)


def _stem(beside: Path) -> str:
    # DuckDB cannot write in a folder with a question mark in its name.
    return beside.name.replace("?", "_")


@cache
def staging_folder() -> Path:
    """Returns a draft folder among the temporary files, which lasts as long as the process."""
    stack = ExitStack()
    try:
        folder = stack.enter_context(draft_folder(Path(tempfile.gettempdir(), _STAGING)))
    except OSError as error:
        raise StoreError(f"Cannot make a temporary folder: {error.strerror}. TMPDIR names another place.") from None
    atexit.register(stack.close)
    return folder


def sweep_staging() -> None:
    sweep_drafts(staging_folder().with_name(_STAGING))


def unused_name(path: Path, suffix: str) -> Path:
    """Returns `PATH.SUFFIX`, or failing that `PATH.2.SUFFIX` and so on."""
    names = (Path(f"{path}{f'.{number}' * (number > 1)}.{suffix}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


class Access(NamedTuple):
    """Who may read a store, and so whatever is copied from it."""

    mode: int = 0o666
    group: int | None = None

    @classmethod
    def of(cls, path: Path) -> Access:
        found = path.stat()
        return cls(found.st_mode & 0o666, found.st_gid)

    def limit(self, path: Path) -> None:
        """Takes from a new file or folder each permission of others that the store does not give them."""
        mode, found = self.mode | 0o600, path.stat()
        if self.group not in (None, found.st_gid) and (mode >> 3) & ~mode & 0o7:
            try:
                shutil.chown(path, group=self.group)
            except OSError:
                mode = mode & 0o707 | (mode & 0o7) << 3
        if (limited := found.st_mode & (0o7000 | mode | (mode & 0o444) >> 2)) != found.st_mode & 0o7777:
            path.chmod(limited)


ANYONE, OWNER = Access(), Access(0o600)


def sync(path: Path) -> None:
    """Makes a file's bytes, or a folder's names, outlast a power cut."""
    if sys.platform != "win32":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError:
            # Some file systems cannot sync a folder.
            if not path.is_dir():
                raise
        finally:
            os.close(descriptor)
