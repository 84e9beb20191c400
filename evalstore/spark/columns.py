"""The store's columns as Spark and Arrow type them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

_ARROW = {
    "bigint": pa.int64(),
    "int": pa.int32(),
    "double": pa.float64(),
    "string": pa.string(),
    "boolean": pa.bool_(),
    "binary": pa.binary(),
}


def ddl(types: Mapping[str, str]) -> str:
    return ", ".join(f"`{name}` {kind}" for name, kind in types.items())


def batch(types: Mapping[str, str], columns: Mapping[str, Any], count: int) -> Any:
    """Each column is a list, or one value for every row. One that is left out is null."""
    arrays = [
        pa.array(values, _ARROW[kind])
        if isinstance(values := columns.get(name), list)
        else pa.repeat(pa.scalar(values, _ARROW[kind]), count)
        for name, kind in types.items()
    ]
    return pa.RecordBatch.from_arrays(arrays, list(types))


def packed(batches: Iterable[Any]) -> Iterator[Any]:
    """Each batch as one binary cell, which reaches the driver far faster than its rows would."""
    for each in batches:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, each.schema) as stream:
            stream.write_batch(each)
        yield batch({"batch": "binary"}, {"batch": [sink.getvalue().to_pybytes()]}, 1)


def unpacked(cell: bytes) -> dict[str, list[Any]]:
    return dict(pa.ipc.open_stream(cell).read_all().to_pydict())
