"""Excel workbooks. Cells become the texts that a CSV file of the sheet would hold."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

from evalstore.errors import InputError, some
from evalstore.formats.cells import Unreadable
from evalstore.formats.limits import MAX_RATIO, expands_too_far
from evalstore.formats.names import expected_names
from evalstore.formats.problems import Problems
from evalstore.formats.sources import Source
from evalstore.formats.table import BATCH_ROWS, Batch
from evalstore.formats.tables.grid import SAMPLE_ROWS, find_header, line_up, warn_of_skipped_rows
from evalstore.records import ReadOptions, Warn

_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_LAST_ROW = 1_048_576


def batches(source: Source, options: ReadOptions, problems: Problems, warn: Warn) -> Iterator[Batch]:
    with source.open() as stream:
        data = stream.read()
    expected = expected_names(options.map)
    with _reading(source.name):
        book = _Book(data, source.name)
        samples = {title: list(islice(book.rows(title), SAMPLE_ROWS)) for title in book.titles}
    headers = {title: find_header(rows, expected, mmlu=options.format == "mmlu") for title, rows in samples.items()}
    usable = [title for title in headers if headers[title].is_certain] or [t for t in headers if headers[t].cells]
    if not usable:
        raise InputError(f"{source.name} is empty.")
    title = usable[0] if headers[usable[0]].is_certain else max(usable, key=lambda title: headers[title].known)
    if len(usable) > 1:
        warn(f"{source.name}: read the sheet {title!r}, and not {some(t for t in usable if t != title)}.")
    header = headers[title]
    warn_of_skipped_rows(samples[title][: header.data_from], header, source.name, warn)
    book.first_date = None
    remaining = islice(book.rows(title), header.data_from, None)
    first = header.data_from + 1
    while True:
        with _reading(source.name):
            rows = [row + [""] * (len(header.cells) - len(row)) for row in islice(remaining, BATCH_ROWS)]
        if not rows:
            break
        if (batch := line_up(range(first, first + len(rows)), rows, header, problems)).places:
            yield batch
        first += len(rows)
    if book.first_date:
        warn(
            f"{source.name}: dates, as in cell {book.first_date}, were read as ISO 8601 text. Excel may have made them."
        )


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets out whatever its zip and XML parsers raise
        raise InputError(f"{name}: the xlsx file is damaged or cut short ({error}).") from None


class _Book:
    def __init__(self, data: bytes, name: str) -> None:
        from openpyxl import load_workbook

        has_formulas = _inspect(data, name)
        self._values = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        self._formulas = load_workbook(io.BytesIO(data), read_only=True) if has_formulas else None
        self.titles = [sheet.title for sheet in self._values.worksheets if sheet.sheet_state == "visible"]
        self.first_date: str | None = None

    def rows(self, title: str) -> Iterator[list[Any]]:
        formula_rows = None if self._formulas is None else _cells(self._formulas[title])
        for cells in _cells(self._values[title]):
            row = [self._text(cell) for cell in cells]
            for position, cell in enumerate(next(formula_rows) if formula_rows else ()):
                if cell.data_type == "f" and cells[position].value is None and cells[position].data_type == "n":
                    row[position] = Unreadable("is a formula without a saved result; open and save the workbook")
            while row and row[-1] == "":
                row.pop()
            yield row

    def _text(self, cell: Any) -> str | Unreadable:
        value = cell.value
        if value is None:
            return ""
        if cell.data_type == "e":
            return Unreadable(f"is the spreadsheet error {value}")
        if isinstance(value, str):
            return _ESCAPED_CONTROL.sub(lambda escape: chr(int(escape[1], 16)), value)
        if isinstance(value, bool):
            return "TRUE" if value else "FALSE"
        if isinstance(value, int | float):
            return _number_text(value, cell.number_format or "")
        self.first_date = self.first_date or cell.coordinate
        return value.date().isoformat() if isinstance(value, datetime) and value.time() == time() else str(value)


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some writers declare fewer rows than they write
    return islice(sheet.iter_rows(), _LAST_ROW)


def _number_text(value: float, number_format: str) -> str:
    if isinstance(value, float) and not (value.is_integer() and abs(value) < 1e15):
        return repr(value)
    # The format 000 shows 7 as 007, which is another id.
    return str(int(value)).zfill(len(number_format) if set(number_format) == {"0"} else 0)


def _inspect(data: bytes, name: str) -> bool:
    """Refuses other zip files and bombs, and tells whether any sheet has a formula."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if not any(member.filename.startswith("xl/") for member in members):
            raise InputError(f"{name} is a zip archive, but not an xlsx workbook. Unpack it, or save it as xlsx.")
        # zipfile never unpacks more than the size that a member declares.
        if expands_too_far(len(data), sum(member.file_size for member in members)):
            raise InputError(f"{name} unpacks to more than {MAX_RATIO} times its size, which is the limit.")
        sheets = (member for member in members if member.filename.startswith("xl/worksheets/"))
        return any(map(_FORMULA.search, chain.from_iterable(_chunks(archive, sheet) for sheet in sheets)))


def _chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    with archive.open(member) as stream:
        tail = b""
        while chunk := stream.read(1 << 20):
            yield tail + chunk
            tail = chunk[-16:]
