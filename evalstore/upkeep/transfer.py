"""`export` and `copy`. A copy goes by way of an export, so one path serves every pair of engines.

An export has one Parquet file a table, and a manifest with the store's format and each file's rows and digest.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import msgspec
import sqlalchemy as sa
from msgspec import Meta, Struct

from evalstore.db import schema, scratch
from evalstore.db.backend import require_known
from evalstore.db.database import Database, Progress, is_path
from evalstore.db.session import Session
from evalstore.errors import InputError, StoreError, some
from evalstore.results import Rows
from evalstore.rows import ContentsRow, fields_of
from evalstore.upkeep import backups, contents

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


def export(database: Database, name: str) -> Rows[ContentsRow]:
    if not name or "\0" in name or not is_path(name):
        raise InputError("An export goes into a local folder. To fill another database, use `evalstore copy`.")
    with database.read(files=True) as session, _new_folder(name) as folder:
        _write_export(session, schema.FORMAT, schema.metadata.sorted_tables, folder, database.progress)
        rows = contents.of_store(session)
        warnings = [*contents.external_run_warnings(session, "were not exported"), *_left_behind(session)]
    notes = [f"Exported {contents.summary(rows)} to {name}."]
    return Rows(rows, fields_of(ContentsRow), notes=notes, warnings=warnings)


def copy(source: Database, location: str) -> Rows[ContentsRow]:
    if location.endswith(":memory:"):
        raise InputError("A copy in memory would be lost at once. Give a file or a postgresql:// URL.")
    target = Database(location, source.backend.wait, source.backend.on_wait, source.progress)
    taken = InputError(f"{target.name} already exists or holds tables. A copy goes into a new file or empty database.")
    if not target.backend.is_vacant():
        raise taken
    with _as_export(source) as (folder, warnings):
        manifest = _verified_manifest(folder)

        def fill(session: Session) -> tuple[list[ContentsRow], list[str]]:
            _load_export(session, folder, manifest, source.progress)
            if manifest.schema != schema.FORMAT:
                source.renew(session)
            return contents.of_store(session), contents.external_run_warnings(session, "were not copied")

        created = target.backend.create(fill)
    if created is None:
        raise taken
    rows, external = created[0]
    notes = [f"Copied {contents.summary(rows)} from {source.name} to {target.name}."]
    return Rows(rows, fields_of(ContentsRow), notes=notes, warnings=[*external, *warnings])


@contextmanager
def backed_up(database: Database, session: Session, store_format: str) -> Iterator[str]:
    """Exports a store of any format into a private folder in the working directory, which goes if the block fails."""
    from evalstore.db.migrations import recorded_relations

    names = [name for name, is_view in recorded_relations(session, store_format).items() if not is_view]
    # This program declares only its own format's tables.
    found = sa.MetaData()
    found.reflect(session.connection, only=lambda name, _: name in names)
    stem = re.sub(r"[^\w-]+", "_", database.name.rpartition("/")[2]) or "evalstore"
    backup = str(scratch.unused_name(Path(f"{stem}.{store_format}").absolute(), "backup"))
    try:
        with _new_folder(backup, 0o700) as folder:
            tables = [table for table in found.sorted_tables if table.name in names]
            _write_export(session, store_format, tables, folder, database.progress)
            for file in folder.iterdir():
                file.chmod(0o600)
    except InputError as error:
        raise StoreError(f"{error} Nothing was changed. Run `upgrade` in a folder that can take the backup.") from None
    try:
        yield backup
        backups.record(session, Path(backup))
    except BaseException:
        shutil.rmtree(backup, ignore_errors=True)
        raise


@contextmanager
def _as_export(source: Database) -> Iterator[tuple[Path, list[str]]]:
    if is_path(source.name) and (folder := Path(os.path.expanduser(source.name))).is_dir():  # noqa: PTH111
        yield folder, []
        return
    scratch.sweep_staging()
    with tempfile.TemporaryDirectory(dir=scratch.staging_folder()) as temporary:
        try:
            with source.read(files=True) as session:
                _write_export(session, schema.FORMAT, schema.metadata.sorted_tables, Path(temporary), source.progress)
                warnings = _left_behind(session)
        except OSError as error:
            raise StoreError(f"Cannot stage the copy in {temporary}: {error.strerror}.") from None
        yield Path(temporary), warnings


def _left_behind(session: Session) -> list[str]:
    theirs = session.view_keeper().users_relations()
    return [f"Your own tables and views were left out: {some(theirs, 20)}."] if theirs else []


@contextmanager
def _new_folder(name: str, mode: int = 0o777) -> Iterator[Path]:
    """Makes a draft that becomes the folder only when it is complete."""
    folder = Path(os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111 - Path's raises on ~unknown
    try:
        # An existing folder may be a mount point or someone's working directory, so it is filled and not replaced.
        exists = folder.is_dir()
        beside = folder / "export" if exists else folder
        scratch.sweep_drafts(beside)
        if any(folder.iterdir()) if exists else folder.exists():
            raise InputError(f"{name} already exists, and is not an empty folder. Name a new one.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with scratch.draft_folder(beside) as private:
            (draft := private / "export").mkdir(mode)
            yield draft
            files = sorted(draft.iterdir(), key=lambda file: file.name == MANIFEST)
            for file in files:
                scratch.sync(file)
            for path, place in [(file, folder / file.name) for file in files] if exists else [(draft, folder)]:
                path.rename(place)
        scratch.sync(folder)
        scratch.sync(folder.parent)
    except OSError as error:
        raise InputError(f"Cannot write the export {name}: {error.strerror}.") from None


def _write_export(
    session: Session, store_format: str, tables: Sequence[sa.Table], folder: Path, progress: Progress
) -> None:
    files = []
    for done, table in enumerate(tables):
        progress("Exporting", done, len(tables))
        with tempfile.TemporaryDirectory(dir=scratch.staging_folder()) as temporary:
            staged = Path(temporary, "table.parquet")
            session.write_parquet(table, staged)
            files.append(TableFile(str(table.name), _count(session, table.name), _digest(staged)))
            shutil.move(staged, folder / files[-1].name, shutil.copyfile)
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(Manifest(store_format, files))) + b"\n")


def _verified_manifest(folder: Path) -> Manifest:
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


def _load_export(session: Session, folder: Path, manifest: Manifest, progress: Progress) -> None:
    """Makes a store in an empty database. An export of an older format is loaded as it was, and then migrated."""
    from evalstore.db import migrations

    migrations.migrate_tables(session, manifest.schema)
    if unmatched := (session.relation_names() - {"alembic_version"}) ^ {file.table for file in manifest.tables}:
        raise InputError(f"The export is damaged: {folder / MANIFEST} and its format disagree on {min(unmatched)}.")
    for done, file in enumerate(manifest.tables):
        progress("Loading", done, len(manifest.tables))
        if file.rows:
            session.load_parquet(file.table, (folder / file.name).absolute())
        if (count := _count(session, file.table)) != file.rows:
            raise StoreError(f"{file.name} gave {count:,} rows in place of {file.rows:,}. No copy was made.")
    migrations.migrate_tables(session)
    session.view_keeper().create()


def _count(session: Session, table: str) -> int:
    return int(session.column(sa.select(sa.func.count()).select_from(sa.table(table)))[0])


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
