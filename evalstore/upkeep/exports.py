"""An export: one Parquet file a table, and a manifest with the schema's revision and each file's size and digest."""

from __future__ import annotations

import hashlib
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from evalstore.db import schema
from evalstore.db.database import require_known
from evalstore.db.scratch import staging_folder
from evalstore.db.session import Session
from evalstore.errors import InputError, StoreError

MANIFEST = "evalstore.json"


class TableFile(Struct):
    table: Annotated[str, Meta(pattern=r"\Aes_[a-z0-9_]+\Z")]
    rows: int
    sha256: str

    @property
    def name(self) -> str:
        return f"{self.table}.parquet"


class Manifest(Struct):
    schema: Annotated[str, Meta(pattern=r"\A[0-9]{4}\Z")]
    tables: list[TableFile]  # each after those that it refers to


def write(session: Session, folder: Path, progress: Callable[[str, int, int], None]) -> None:
    files = []
    for done, table in enumerate(schema.metadata.sorted_tables):
        progress("Exporting", done, len(schema.metadata.tables))
        with tempfile.TemporaryDirectory(dir=staging_folder()) as temporary:
            staged = Path(temporary, "table.parquet")
            session.write_parquet(table, staged)
            files.append(TableFile(str(table.name), _count(session, table.name), _digest(staged)))
            shutil.move(staged, folder / files[-1].name, shutil.copyfile)
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(Manifest(schema.FORMAT, files))) + b"\n")


def verified(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is a folder, but no export of a store: it has no {MANIFEST}.")
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
        require_known(manifest.schema, str(folder))
        for file in manifest.tables:
            if _digest(folder / file.name) != file.sha256:
                raise InputError(f"The export is damaged: {folder / file.name} is not as it was written.")
    except OSError as error:
        raise InputError(f"The export is incomplete: {error.filename}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"The export is damaged: {folder / MANIFEST}: {error}.") from None
    return manifest


def load(session: Session, folder: Path, manifest: Manifest, progress: Callable[[str, int, int], None]) -> None:
    """Makes a store in an empty database. An export of an older schema is loaded as it was, and then migrated."""
    from evalstore.db import migrations

    migrations.migrate_tables(session, manifest.schema)
    if unmatched := (session.relation_names() - {"alembic_version"}) ^ {file.table for file in manifest.tables}:
        raise InputError(f"The export is damaged: {folder / MANIFEST} and its schema disagree on {min(unmatched)}.")
    for done, file in enumerate(manifest.tables):
        progress("Loading", done, len(manifest.tables))
        if file.rows:
            session.load_parquet(file.table, (folder / file.name).absolute())
        if (count := _count(session, file.table)) != file.rows:
            raise StoreError(f"{file.name} gave {count:,} rows in place of {file.rows:,}. No copy was made.")
    migrations.create_schema(session)


def _count(session: Session, table: str) -> int:
    return int(session.column(f"select count(*) from {table}")[0])


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
