"""JSON and CSV: every field, at full precision."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import msgspec

from evalstore_cli.output.text import INVISIBLE_BEYOND_ASCII, visible

_ENCODER = msgspec.json.Encoder(decimal_format="number")
_AS_THEY_ARE = frozenset({str, int, bool, type(None)})
_INVISIBLE = re.compile(f"[{INVISIBLE_BEYOND_ASCII}]")
_NOT_ASCII = re.compile("[^\x00-\x7e]")
# Text that already has apostrophes before such a sign gets one more, so that reading can undo exactly one.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def plain(value: Any) -> Any:
    """A value of any SQL type as one that JSON has. NaN and the infinities become null."""
    if type(value) in _AS_THEY_ARE:
        return value
    match value:
        case float():
            return float(value) if math.isfinite(value) else None
        case Decimal():
            return value if value.is_finite() else None
        case datetime():
            in_utc = value.astimezone(UTC) if value.tzinfo else value
            return in_utc.replace(tzinfo=None).isoformat() + "Z"
        case date() | time() | timedelta():
            return msgspec.to_builtins(value)
        case bytes() | bytearray() | memoryview():
            return "\\x" + value.hex()
        case Mapping():
            return {as_text(plain(key)): plain(member) for key, member in value.items()}
        case list() | tuple():
            return [plain(member) for member in value]
    return str(value)


def as_text(value: Any) -> str:
    """A plain value as a cell: text as it is, anything else as JSON."""
    return value if isinstance(value, str) else _ENCODER.encode(value).decode()


def json_array(rows: Iterable[Mapping[str, Any]], *, ascii_only: bool) -> Iterator[str]:
    opening = "[\n"
    for row in rows:
        yield opening + _json(row, ascii_only)
        opening = ",\n"
    yield "[]\n" if opening == "[\n" else "\n]\n"


def json_lines(rows: Iterable[Mapping[str, Any]], *, ascii_only: bool) -> Iterator[str]:
    return (_json(row, ascii_only) + "\n" for row in rows)


def csv(fields: Sequence[str], rows: Iterable[Sequence[Any]], *, for_terminal: bool) -> Iterator[str]:
    def line(values: Sequence[Any]) -> str:
        # A lone empty cell is quoted, because readers skip blank lines.
        return (",".join([_csv_cell(plain(value), for_terminal) for value in values]) or '""') + "\n"

    yield line(fields)
    yield from map(line, rows)


def _json(row: Mapping[str, Any], ascii_only: bool) -> str:
    encoded = _ENCODER.encode({field: plain(value) for field, value in row.items()}).decode()
    return (_NOT_ASCII if ascii_only else _INVISIBLE).sub(_json_escape, encoded)


def _json_escape(found: re.Match[str]) -> str:
    return "\\u" + found[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")


def _csv_cell(value: Any, for_terminal: bool) -> str:
    if value is None:
        return ""
    cell = f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else as_text(value)
    if for_terminal:
        cell = visible(cell)
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell
