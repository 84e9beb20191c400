"""Parquet, read with pyarrow, and with what pandas and Hugging Face's `datasets` keep in its metadata."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from evalstore.errors import InputError
from evalstore.formats.cells import Shown, Unreadable
from evalstore.formats.limits import MAX_LINE, MAX_RATIO, expands_too_far
from evalstore.formats.names import header_name
from evalstore.formats.paths import follow
from evalstore.formats.problems import Problems
from evalstore.formats.sources import Source
from evalstore.formats.table import BATCH_ROWS, Batch, Table
from evalstore.formats.tables.memory import arrow_cells, plain
from evalstore.records import Warn


def read(source: Source, chosen: Collection[str], warn: Warn) -> Table:
    """`chosen` are the columns that options name."""
    class_names: dict[str, list[str]] = {}
    table = Table("parquet", _batches(source, chosen, class_names), Problems(source.name, "row"), warn)
    table.class_names = class_names
    return table


def _batches(source: Source, chosen: Collection[str], class_names: dict[str, list[str]]) -> Iterator[Batch]:
    import pyarrow.parquet as pq

    with source.open() as stream, _reading(source.name):
        size = stream.seek(0, 2)
        file = pq.ParquetFile(stream)
        _check_size(file.metadata, size, source.name)
        metadata = {key: value.decode(errors="replace") for key, value in (file.metadata.metadata or {}).items()}
        names, labels = file.schema_arrow.names, _class_names(metadata.get(b"huggingface"))
        class_names |= {header_name(name): own for name, own in labels.items()}
        index, first = _range_index(metadata.get(b"pandas"), file.metadata.num_rows, names), 0
        for group in range(file.num_row_groups):
            arrays, count = _row_group(file, group, names), file.metadata.row_group(group).num_rows
            for start in range(0, count, BATCH_ROWS):
                length = min(BATCH_ROWS, count - start)
                columns = [
                    (name, _named(plain_column(array.slice(start, length), name, source.name), labels.get(name)))
                    if not isinstance(array, Unreadable)
                    else (name, [array] * length)
                    for name, array in zip(names, arrays, strict=True)
                ]
                columns += [(name, list(ids[first : first + length])) for name, ids in index.items()]
                yield Batch.of_columns(range(first + 1, first + length + 1), columns, chosen)
                first += length


@contextmanager
def _reading(name: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name}: the Parquet file is damaged or cut short ({cause}).") from None


def _check_size(metadata: Any, size: int, name: str) -> None:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(column) for group in groups for column in range(group.num_columns))
    if expands_too_far(size, sum(max(chunk.total_uncompressed_size, chunk.num_values) for chunk in chunks)):
        raise InputError(f"{name} unpacks to more than {MAX_RATIO} times its size, which is the limit.")


def _row_group(file: Any, group: int, names: Sequence[str]) -> list[Any]:
    """Reads each column. One that cannot be decoded is an error only where it is needed."""
    import pyarrow as pa

    with suppress(pa.ArrowException, OSError):
        return list(file.read_row_group(group, use_threads=False).columns)
    arrays: list[Any] = []
    for name in names:
        try:
            arrays.append(file.read_row_group(group, [name], use_threads=False).column(name))
        except (pa.ArrowException, OSError, KeyError):
            arrays.append(Unreadable("is in a damaged column of the Parquet file"))
    return arrays


def _range_index(described: str | None, rows: int, columns: Collection[str]) -> dict[str, range]:
    """pandas stores an index of evenly spaced numbers as its ends alone. That of a frame without one is left out."""
    index = follow(described, "index_columns.0")
    ends = [follow(index, key) for key in ("start", "stop", "step")]
    if set(map(type, ends)) != {int} or not ends[2]:
        return {}
    ids, name = range(*ends), follow(index, "name")
    if ids[rows:] or len(ids) < rows or name in columns or (name is None and ids == range(rows)):
        return {}
    return {"__index_level_0__" if name is None else str(name): ids}


def _class_names(described: str | None) -> dict[str, list[str]]:
    """Finds the columns that `datasets` calls a ClassLabel, with the name of each number."""
    with suppress(json.JSONDecodeError, AttributeError, KeyError, TypeError):
        features: Mapping[str, Any] = json.loads(described or "{}")["info"]["features"]
        labels = {name: kind for name, kind in features.items() if follow(kind, "_type") == "ClassLabel"}
        return {name: list(map(str, kind["names"])) for name, kind in labels.items()}
    return {}


def _named(cells: Sequence[Any], names: list[str] | None) -> Sequence[Any]:
    if names is None:
        return cells
    by_number = {-1: None} | {number: Shown.of(name, number) for number, name in enumerate(names)}
    return [by_number.get(cell, cell) if type(cell) is int else cell for cell in cells]


def plain_column(array: Any, column: str, source: str) -> Sequence[Any]:
    """Converts an Arrow column to what JSON would have given."""
    cells = arrow_cells(array, column)
    kinds = set(map(type, cells))
    if kinds <= {str, type(None)} and max(map(len, filter(None, cells)), default=0) > MAX_LINE:
        raise InputError(f"{source}: a field is longer than {MAX_LINE:,} characters, which is the limit.")
    return cells if kinds <= {str, int, float, bool, type(None)} else [plain(cell) for cell in cells]
