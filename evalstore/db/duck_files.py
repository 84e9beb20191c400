"""Puts whole DuckDB files in place, so that no one ever sees half of one."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from evalstore.db.scratch import locked, sync


def log_of(path: Path) -> Path:
    # DuckDB takes what follows a question mark for a URL's query.
    name, mark, rest = str(path).partition("?")
    return Path(f"{name}.wal{mark}{rest}")


def unused_name(path: Path, suffix: str) -> Path:
    names = (Path(f"{path}{f'.{number}' * (number > 1)}.{suffix}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def publish(draft: Path, path: Path, tell: Callable[[str], None]) -> bool:
    """Gives a new store its name, unless another process was first."""
    sync(draft)
    with locked(path.parent):
        if path.exists():
            return False
        if log_of(path).exists():
            aside = log_of(path).rename(unused_name(log_of(path), "orphaned"))
            tell(f"{log_of(path).name} belongs to a store that is no longer there, and is now {aside.name}.")
        try:
            # Unlike a rename, a link never replaces a file, even where the folder could not be locked.
            os.link(draft, path)
        except FileExistsError:
            return False
        except OSError:
            draft.rename(path)
    sync(path.parent)
    return True


def duplicate(original: BinaryIO, path: Path) -> None:
    original.seek(0)
    with path.open("wb") as file:
        shutil.copyfileobj(original, file, 1 << 20)


def move_like(original: Path, draft: Path, path: Path) -> None:
    """Moves a draft into place, with the original's permissions and, as far as is allowed, its owner."""
    sync(draft)
    was = original.stat()
    if hasattr(os, "chown"):
        for owner, group in ((-1, was.st_gid), (was.st_uid, -1)):
            with suppress(OSError):
                os.chown(draft, owner, group)
    with suppress(OSError):
        # This brings access control lists too.
        shutil.copystat(original, draft)
        os.utime(draft)
    if stat.S_IMODE(draft.stat().st_mode) != stat.S_IMODE(was.st_mode):
        draft.chmod(stat.S_IMODE(was.st_mode))
    draft.replace(path)
    sync(path.parent)


def namesakes(path: Path) -> list[Path]:
    """Backups and leftovers: whatever lies beside the store and begins with its name, and copies with its stem."""
    return sorted(
        other
        for other in path.parent.iterdir()
        if other != path
        and (other.name.startswith(path.name) or (other.name.startswith(path.stem) and other.suffix == path.suffix))
    )
