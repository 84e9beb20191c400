"""The backups that `upgrade` makes, which a purge must not leave behind."""

from __future__ import annotations

import re
import socket
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa
from msgspec import Struct

from evalstore.db import catalog, provenance
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import some

_IN_AN_EXPORT = re.compile(r"evalstore\.json|(es|own)_\w+\.parquet")


class Backup(Struct, frozen=True):
    path: Path
    host: str

    @property
    def is_here(self) -> bool:
        return self.host == socket.gethostname()

    def __str__(self) -> str:
        return str(self.path) if self.is_here else f"{self.host}:{self.path}"


def record(session: Session, path: Path) -> None:
    session.insert(provenance.backups, [{"host": socket.gethostname(), "path": str(path), "made": catalog.now()}])


def made_since(database: Database, session: Session, moment: datetime) -> list[Backup]:
    """Lists the backups that can hold what was stored at this moment, and that may still exist."""
    made = [
        (Backup(path, socket.gethostname()), datetime.fromtimestamp(path.stat().st_mtime, UTC))
        for path in database.backend.backups()
    ]
    for host, path, when in session.rows(sa.select(provenance.backups)):
        backup = Backup(Path(path), host)
        # The name may since have been given to the backup of another database.
        if not backup.is_here or _was_made_before(backup.path, when.replace(tzinfo=UTC)):
            made.append((backup, when.replace(tzinfo=UTC)))
    return list(dict.fromkeys(backup for backup, when in made if when >= moment))


def _was_made_before(folder: Path, moment: datetime) -> bool:
    try:
        return datetime.fromtimestamp((folder / "evalstore.json").stat().st_mtime - 60, UTC) <= moment
    except FileNotFoundError:
        return False
    except OSError:
        return True


def delete(backups: list[Backup]) -> tuple[list[str], list[str]]:
    """Deletes the backups that are within reach. Returns notes, and warnings of the others."""
    gone = [backup for backup in backups if backup.is_here and _delete(backup.path)]
    notes = [f"Deleted the backup {backup}, which held it too." for backup in gone]
    left = [str(backup) for backup in backups if backup not in gone]
    return notes, [f"These backups hold it too, and could not be deleted from here: {some(left, 50)}."] * bool(left)


def _delete(path: Path) -> bool:
    """Deletes a file, or a folder that holds an export and nothing else."""
    try:
        if not path.is_dir():
            path.unlink()
            return True
        files = list(path.iterdir())
        if path.suffix != ".backup" or not all(_IN_AN_EXPORT.fullmatch(file.name) for file in files):
            return False
        for file in sorted(files, key=lambda file: file.suffix == ".json"):
            file.unlink()
        path.rmdir()
    except OSError:
        return False
    return True
