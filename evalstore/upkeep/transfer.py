"""`export` and `copy`. A copy goes by way of an export, so one path serves every pair of engines."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evalstore.db import schema, scratch
from evalstore.db.database import Database, is_path
from evalstore.db.session import Session
from evalstore.errors import InputError, StoreError, some
from evalstore.results import Rows
from evalstore.rows import ContentsRow, fields_of
from evalstore.upkeep import contents, exports


def export(database: Database, name: str) -> Rows[ContentsRow]:
    if not name or "\0" in name or not is_path(name):
        raise InputError("An export goes into a local folder. To fill another database, use `evalstore copy`.")
    with database.read(files=True) as session, _new_folder(name) as folder:
        exports.write(session, folder, database.progress)
        rows = contents.of_store(session)
        warnings = [*contents.outside(session, "were not exported"), *_left_behind(session)]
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
        manifest = exports.verified(folder)

        def fill(session: Session) -> tuple[list[ContentsRow], list[str]]:
            from evalstore.upkeep.upgrade import renew_metrics

            exports.load(session, folder, manifest, source.progress)
            if manifest.schema != schema.FORMAT:
                renew_metrics(session, source.progress)
            return contents.of_store(session), contents.outside(session, "were not copied")

        created = target.backend.create(fill)
    if created is None:
        raise taken
    rows, outside = created[0]
    notes = [f"Copied {contents.summary(rows)} from {source.name} to {target.name}."]
    return Rows(rows, fields_of(ContentsRow), notes=notes, warnings=[*outside, *warnings])


@contextmanager
def _as_export(source: Database) -> Iterator[tuple[Path, list[str]]]:
    if is_path(source.name) and (folder := Path(os.path.expanduser(source.name))).is_dir():  # noqa: PTH111
        yield folder, []
        return
    scratch.sweep_staging()
    with tempfile.TemporaryDirectory(dir=scratch.staging_folder()) as temporary:
        try:
            with source.read(files=True) as session:
                exports.write(session, Path(temporary), source.progress)
                warnings = _left_behind(session)
        except OSError as error:
            raise StoreError(f"Cannot stage the copy in {temporary}: {error.strerror}.") from None
        yield Path(temporary), warnings


def _left_behind(session: Session) -> list[str]:
    theirs = session.view_keeper().users_relations()
    return [f"Your own tables and views were left out: {some(theirs, 20)}."] if theirs else []


@contextmanager
def _new_folder(name: str) -> Iterator[Path]:
    """A draft that becomes the folder only when it is complete."""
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
            (draft := private / "export").mkdir()
            yield draft
            files = sorted(draft.iterdir(), key=lambda file: file.name == exports.MANIFEST)
            for file in files:
                scratch.sync(file)
            for path, place in [(file, folder / file.name) for file in files] if exists else [(draft, folder)]:
                path.rename(place)
        scratch.sync(folder)
        scratch.sync(folder.parent)
    except OSError as error:
        raise InputError(f"Cannot write the export {name}: {error.strerror}.") from None
