"""Writes the report or the history chart to a file."""

from __future__ import annotations

import os
import re
import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from evalstore.analysis import history, suite_history
from evalstore.db.database import Database
from evalstore.db.duckdb.backend import DuckFile
from evalstore.errors import InputError, counted
from evalstore.report import limits
from evalstore.report.gather import contents
from evalstore.report.gather.contents import truth_changes
from evalstore.results import Rows
from evalstore.rows import DatasetRow, HistoryRow, fields_of
from evalstore.scoring.slicing import Slicing
from evalstore.scoring.suite import Suite, open_any

_REMARKS_REPEATED = 10
# What each kind of file that evalstore writes is called, and how to know one from any release.
_KINDS = {
    "html": ("a report", rb"<!doctype html>.*<footer>\s*<p>Made on \S+ with evalstore\."),
    "svg": ("a chart", rb"<\?xml .{0,400}<svg .{0,2000}Matplotlib"),
    "png": ("a chart", rb"\x89PNG.{0,200}Matplotlib"),
}


def report(
    database: Database,
    dataset: str | None,
    output: str | os.PathLike[str],
    wanted: Sequence[object],
    disclosure: contents.Disclosure,
    title: str | None,
) -> Rows[DatasetRow]:
    """Reads the store, closes it, then draws and writes the page."""
    file = OutputFile(output, database, "html")
    gathered = contents.gather(database, dataset, wanted, disclosure)
    # Matplotlib is slow to import, so a mistake is reported before it.
    from evalstore.report.page import Page

    page = Page(gathered, title, database.progress)
    # The limits count rows, and leave room for ordinary names. Many datasets of very long ones need this too.
    while len(html := page.render()) >= limits.PAGE_BYTES and gathered.sections:
        del gathered.sections[len(gathered.sections) * 3 // 4 :]
    file.write(html)
    rows = [
        DatasetRow(
            d.version.dataset.name, d.version.dataset.task, d.version.label, d.version.n, d.runs, d.metric.metric
        )
        for d in gathered.datasets
    ]
    size = f"{len(html) / 1e6:.1f} MB" if len(html) >= 1e6 else f"{len(html) / 1e3:.0f} KB"
    written = (
        f"Wrote {file.name} ({size}): {counted(len(rows), 'dataset')}, {counted(sum(r.runs for r in rows), 'run')}."
    )
    left_out = _merged_remarks({section.version.title: section.left_out for section in gathered.sections})
    warnings = _merged_remarks({section.version.title: section.warnings for section in gathered.sections})
    return Rows(rows, fields_of(DatasetRow), notes=[written, *page.left_out(), *left_out], warnings=warnings)


def _merged_remarks(by_dataset: Mapping[str, Sequence[str]]) -> list[str]:
    """Says once what holds for several datasets, and leaves a long list to the page."""
    datasets: dict[str, list[str]] = {}
    for title, texts in by_dataset.items():
        for text in texts:
            datasets.setdefault(text, []).append(title)
    remarks = [
        f"{titles[0]}{f' and {len(titles) - 1:,} more' * (len(titles) > 1)}: {text}"
        for text, titles in datasets.items()
    ]
    more = len(remarks) - _REMARKS_REPEATED
    return remarks if more <= 1 else [*remarks[:_REMARKS_REPEATED], f"The page has {more:,} more such remarks."]


class OutputFile:
    """A file that is written whole or not at all, and only over its own kind. Its path is checked before any work."""

    def __init__(self, output: str | os.PathLike[str], database: Database, kind: str) -> None:
        self.name = os.fspath(output)
        if self.name in ("", "-"):
            raise InputError("Name a file to write to.")
        try:
            self._path = Path(self.name).expanduser().resolve()
            self._check(database)
            self._require_kind(kind)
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

    def _require_kind(self, kind: str) -> None:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            content = file.read(limits.PAGE_BYTES)
        what, signs = _KINDS[kind]
        if content and not re.match(signs, content, re.DOTALL):
            raise InputError(
                f"{self.name} exists and is not {what} of evalstore's, so it was left alone. "
                "Write to another file, or delete it first."
            )

    def _failure(self, error: Exception) -> InputError:
        return InputError(f"Cannot write {self.name}: {getattr(error, 'strerror', None) or error}.")


def plot_history(
    database: Database,
    dataset: str,
    output: str | os.PathLike[str],
    request: history.Request,
    slicing: Slicing,
    average: str | None,
) -> Rows[HistoryRow]:
    """Reads a dataset's history, closes the store, then writes the chart as SVG or PNG."""
    kind = Path(output).suffix.lower().removeprefix(".")
    if kind not in ("svg", "png"):
        raise InputError(f"A chart's file must end in .svg or .png, and {os.fspath(output)} does not.")
    file = OutputFile(output, database, kind)
    with open_any(database, dataset, slicing, average) as source:
        rows = suite_history.of_any(source, request)
        changes = [] if isinstance(source, Suite) or request.x else truth_changes(source)
    if all(row.value is None for row in rows):
        raise InputError(" ".join([f"There is nothing to chart: no run has a score on {rows.title}.", *rows.warnings]))
    from evalstore.report.charts import standalone

    image, warnings = standalone.history_image(rows, changes, slicing.by, kind, request.x)
    file.write(image)
    rows.notes = (*rows.notes, f"Wrote {file.name}.")
    rows.warnings = (*rows.warnings, *warnings)
    return rows
