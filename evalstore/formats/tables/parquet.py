"""Parquet, read through a private in-memory DuckDB connection."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalstore.errors import InputError
from evalstore.formats.limits import MAX_LINE, MAX_RATIO, expands_too_far
from evalstore.formats.sources import Source
from evalstore.formats.table import BATCH_ROWS, Batch
from evalstore.formats.tables.memory import plain

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_SETTINGS: dict[str, Any] = {"autoinstall_known_extensions": False, "autoload_known_extensions": False, "threads": 1}
_FILE = "read_parquet(?, hive_partitioning = false)"


def batches(source: Source) -> Iterator[Batch]:
    import duckdb

    # A copy under a plain name: DuckDB would expand * and [ in the real one, and cannot read gzip or a pipe.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "rows.parquet")
        with source.open() as stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
        try:
            with duckdb.connect(":memory:", config={**_SETTINGS, "temp_directory": folder}) as connection:
                _check_size(connection, copy, source.name)
                yield from _read(connection, copy, source.name)
        except (duckdb.Error, UnicodeError, OverflowError) as error:
            cause = str(error).partition("\n")[0].replace(str(copy), source.name)
            raise InputError(f"{source.name}: the Parquet file is damaged or cut short ({cause}).") from None


def _check_size(connection: DuckDBPyConnection, file: Path, name: str) -> None:
    query = "select coalesce(sum(greatest(total_uncompressed_size, num_values)), 0) from parquet_metadata(?)"
    [(unpacked,)] = connection.execute(query, [str(file)]).fetchall()
    if expands_too_far(file.stat().st_size, unpacked):
        raise InputError(f"{name} unpacks to more than {MAX_RATIO} times its size, which is the limit.")


def _read(connection: DuckDBPyConnection, file: Path, name: str) -> Iterator[Batch]:
    described = connection.execute(f"describe select * from {_FILE}", [str(file)]).fetchall()
    names = [column[0] for column in described]
    # Python needs pytz to receive a timestamp with a time zone, and text serves as well.
    selected = ", ".join(
        f"cast(#{position} as varchar)" if "TIME ZONE" in column[1] else f"#{position}"
        for position, column in enumerate(described, 1)
    )
    cursor = connection.execute(f"select {selected} from {_FILE}", [str(file)])
    first = 1
    while rows := cursor.fetchmany(BATCH_ROWS):
        columns = [plain_column(cells, name) for cells in zip(*rows, strict=True)]
        yield Batch.of_columns(range(first, first + len(rows)), zip(names, columns, strict=True))
        first += len(rows)


def plain_column(cells: Sequence[Any], name: str) -> Sequence[Any]:
    kinds = set(map(type, cells))
    if str in kinds and max(map(len, filter(None, cells)), default=0) > MAX_LINE:
        raise InputError(f"{name}: a field is longer than {MAX_LINE:,} characters, which is the limit.")
    return cells if kinds <= {str, int, float, bool, type(None)} else [plain(cell) for cell in cells]
