"""Turns data frames and Python objects into what JSON would have given. It imports no frame library."""

from __future__ import annotations

import math
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

from evalstore.errors import InputError
from evalstore.formats.cells import Unreadable
from evalstore.formats.limits import MAX_NESTING
from evalstore.formats.problems import BadValue, shown
from evalstore.formats.sources import is_frame

_PLAIN = frozenset((str, int, float, bool, type(None)))


def plain_data(data: Any, name: str) -> dict[Any, Any] | list[Any]:
    """Converts data in memory to a plain mapping, or a list of rows."""
    try:
        content: dict[Any, Any] | list[Any] = plain(_frame_content(data) if is_frame(data) else data)
    except BadValue as cause:
        raise InputError(f"In {name}, {cause}.") from None
    return content


def _frame_content(frame: Any) -> Any:
    kind = type(frame)
    if hasattr(kind, "to_pylist"):
        return frame.to_pylist()
    if not hasattr(kind, "iloc"):
        return (frame if hasattr(kind, "to_dicts") else frame.collect()).to_dicts()
    if frame.ndim == 1:
        if not frame.index.is_unique:
            raise BadValue("the index repeats an id")
        return dict(zip(frame.index, _without_nan(frame.tolist()), strict=True))
    if not frame.columns.is_unique:
        raise BadValue("two columns have the same name")
    is_named = any(name is not None and name not in frame.columns for name in frame.index.names)
    if is_named or ("id" not in frame.columns and frame.index.tolist() != list(range(len(frame)))):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_without_nan(frame.iloc[:, position].tolist()) for position in range(frame.shape[1])]
    return [dict(zip(frame.columns, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _without_nan(cells: list[Any]) -> list[Any]:
    return [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in cells]


def plain(value: Any, depth: int = 0) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if depth >= MAX_NESTING:
        raise BadValue(f"a value is nested more than {MAX_NESTING} levels deep, which is the limit")
    if hasattr(value, "_asdict") or hasattr(value, "__dataclass_fields__"):
        fields = getattr(value, "_fields", None) or value.__dataclass_fields__
        value = {field: getattr(value, field) for field in fields}
    if isinstance(value, Mapping):
        return {_key(key): plain(entry, depth + 1) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [plain(entry, depth + 1) for entry in value]
    if isinstance(value, set | frozenset):
        return _Unordered(sorted((plain(entry, depth + 1) for entry in value), key=str))
    if kind.__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Enum):
        return plain(value.value, depth + 1)
    if hasattr(value, "tolist"):
        return plain(value.tolist(), depth + 1)
    return _scalar(value)


class _Unordered(list[Any]):
    """The members of a set, which can be gold but not a ranking."""


def is_unordered(value: object) -> bool:
    return isinstance(value, _Unordered)


def _key(key: object) -> object:
    return key if type(key) in _PLAIN or isinstance(key, tuple | frozenset) else plain(key)


def _scalar(value: object) -> object:
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return Unreadable("is binary data")
    if isinstance(value, str) or type(value).__name__ == "UUID":
        return str(value)
    return Unreadable(f"cannot be read from {shown(value)}")
