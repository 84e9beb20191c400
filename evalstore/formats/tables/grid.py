"""What CSV files and worksheets share: finding the header under any title, and lining cells up with it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from evalstore.errors import counted
from evalstore.formats.cells import is_blank
from evalstore.formats.names import UNNAMED, header_name, squashed
from evalstore.formats.problems import Problems
from evalstore.formats.table import Batch
from evalstore.records import Warn

SAMPLE_ROWS = 60
MMLU_COLUMNS = ("question", "a", "b", "c", "d", "answer")
# People leave these off the end of a row. Any other short row may have lost a cell in its middle.
_MAY_BE_LEFT_OFF = frozenset(("", "tie", "drop", "tags", "note", "notes", "comment", "reason"))
_COMMENT = re.compile(r"#(\W|$)")
_TOTAL = re.compile(r"(?i)\s*((grand )?totals?|sum|mean|average|overall):?\s*")


class Header(NamedTuple):
    cells: Sequence[str]
    data_from: int  # how many rows come before the data
    known: int  # how many of the cells are expected names

    @property
    def is_certain(self) -> bool:
        return self.known >= 2


def find_header(sample: Sequence[Sequence[Any]], expected: frozenset[str], *, mmlu: bool = False) -> Header:
    """Finds the first row with two expected names, else the first as wide as the data, if possible with one."""
    filled = {index: width for index, row in enumerate(sample) if (width := _width(row))}
    if not filled:
        return Header((), len(sample), 0)
    usual = max(Counter(filled.values()).items(), key=lambda pair: pair[::-1])[0]
    wide = [index for index, width in filled.items() if width >= usual]
    if _count_known(sample[wide[0]], expected) < 2 and (mmlu or _is_mmlu([sample[i] for i in wide], expected)):
        return Header(MMLU_COLUMNS, wide[0], len(MMLU_COLUMNS))
    best = None
    for index in filled:
        known = _count_known(sample[index], expected)
        if known >= 2:
            best = index
            break
        if known and best is None and index in wide:
            best = index
    best = wide[0] if best is None else best
    cells = [cell if isinstance(cell, str) else "" for cell in sample[best]]
    known = _count_known(cells, expected)
    if not cells[0].strip() and any(row and not is_blank(row[0]) for row in sample[best + 1 :]):
        cells[0], known = UNNAMED, known + bool(known)
    return Header(cells, best + 1, known)


def _width(row: Sequence[Any]) -> int:
    width = len(row)
    while width and is_blank(row[width - 1]):
        width -= 1
    return width


def _count_known(row: Sequence[Any], expected: frozenset[str]) -> int:
    return len(expected.intersection(squashed(cell) for cell in row[:1000] if isinstance(cell, str) and len(cell) < 99))


def _is_mmlu(rows: Sequence[Sequence[Any]], expected: frozenset[str]) -> bool:
    """Whether nearly every row, the first included, holds a question, four options and a letter."""
    fits = [_width(row) == 6 and str(row[5]).strip().upper() in ("A", "B", "C", "D") for row in rows]
    if not fits[0] or [str(cell).strip().upper() for cell in rows[0][2:6]] == ["A", "B", "C", "D"]:
        return False
    return sum(fits) >= 0.8 * len(fits) and not _count_known(rows[0][:1], expected)


def warn_of_skipped_rows(skipped: Sequence[Sequence[Any]], header: Header, name: str, warn: Warn) -> None:
    """Warns of rows above the header that are as wide as it, and so may be data. Titles pass in silence."""
    above = skipped if header.cells is MMLU_COLUMNS else skipped[:-1]
    if count := sum(_width(row) >= _width(header.cells) for row in above):
        warn(f"{name}: skipped {counted(count, 'row')} above the header.")


def noting_totals(batches: Iterator[Batch], problems: Problems, warn: Warn) -> Iterator[Batch]:
    """Passes the batches on, and warns if the last row looks like a spreadsheet's total."""
    last = None
    for last in batches:
        yield last
    if last and last.names and _TOTAL.fullmatch(label := str(last.column(last.names[0])[-1])):
        warn(f"{problems.source_name}, {problems.describe(last.places[-1])}: the row {label!r} was read as data.")


def line_up(places: Sequence[int], rows: list[list[Any]], header: Header, problems: Problems) -> Batch:
    """Names the cells. Skips blank rows, comments and repeats of the header, and reports rows of another width."""
    is_even = set(map(len, rows)) == {len(header.cells)}
    if is_even and (batch := as_batch(places, list(zip(*rows, strict=True)), header)):
        return batch
    names = [header_name(cell) for cell in header.cells]
    named_width = _width(names)
    kept_places, kept = [], []
    for place, row in zip(places, rows, strict=True):
        width = _width(row)
        if not width or _repeats_header(row[:width], names):
            continue
        if width <= named_width and _MAY_BE_LEFT_OFF.issuperset(names[len(row) :]):
            kept_places.append(place)
            kept.append((row + [""] * named_width)[:named_width])
        elif not _COMMENT.match(str(row[0])):
            found = width if width > named_width else len(row)
            hint = "; a cell that holds the separator needs quotes" * (found > named_width and problems.unit == "line")
            problems.add(place, f"the row has {counted(found, 'cell')}, but the header has {named_width}{hint}")
    columns = list(zip(*kept, strict=True)) or [()] * named_width
    named = zip(header.cells, columns, strict=False)
    return Batch.of_columns(kept_places, (pair for pair in named if header_name(pair[0])))


def _repeats_header(row: Sequence[Any], names: list[str]) -> bool:
    return (header_name(row[0]) or UNNAMED) == names[0] and list(map(header_name, row[1:])) == names[1 : len(row)]


def as_batch(places: Sequence[int], columns: Sequence[Sequence[Any]], header: Header) -> Batch | None:
    """Makes a batch of full columns. Returns None where some row may have to be skipped."""
    if columns and all(map(str.strip, header.cells)) and _all_begin_data(columns[0], header.cells[0]):
        return Batch.of_columns(places, zip(header.cells, columns, strict=True))
    return None


def _all_begin_data(first_cells: Sequence[Any], first_name: str) -> bool:
    try:
        if not all(map(str.strip, first_cells)):
            return False
    except TypeError:
        return False
    name = header_name(first_name)
    return name not in "\n".join(first_cells).lower() or name not in map(header_name, first_cells)
