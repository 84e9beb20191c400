"""Reads single values out of a log: checked shapes, text, numbers, dates and tags."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

from evalstore.errors import InputError
from evalstore.formats.cells import clean, parse_boolean

Shape = TypeVar("Shape")

# Fields that describe an item without being part of what the model was asked.
DESCRIPTIVE_FIELDS = frozenset(
    {"category", "difficulty", "level", "meta_info", "subject", "subject_name", "topic", "topic_name"}
)

_DECIMAL = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)


def checked(value: object, shape: type[Shape], place: str) -> Shape:
    """`value` as `shape`, or an error that gives the path of the field that does not fit."""
    try:
        return msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{place}: not as the harness writes it. {error}.") from None


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON that does not depend on the order of keys."""
    return clean(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
    )


def finite(value: object) -> float | None:
    """A finite number or a truth value, quoted or not; else None."""
    if isinstance(value, str):
        text = value.strip()
        value = float(text) if _DECIMAL.fullmatch(text) else parse_boolean(text)
    if not isinstance(value, int | float):
        return None
    try:
        return float(value) if math.isfinite(value) else None
    except OverflowError:
        return None


def utc_date(value: str | float | None, place: str) -> datetime | None:
    """From seconds since 1970 or ISO 8601. A time without a zone is taken as UTC."""
    if value is None or value == "":
        return None
    try:
        if (seconds := finite(value)) is not None:
            return datetime.fromtimestamp(seconds, UTC)
        date = datetime.fromisoformat(str(value))
        return date.astimezone(UTC) if date.tzinfo else date.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"{place}: {value!r} is not a date.") from None


def tags_of(fields: Mapping[str, object], wanted: Sequence[str]) -> dict[str, str]:
    """The descriptive fields of an item, and those that the user asked for."""
    names = DESCRIPTIVE_FIELDS | {name.strip().lower() for name in wanted}
    return {
        clean(name.lower()): as_text(value)
        for name, value in fields.items()
        if name.lower() in names and isinstance(value, str | int | float) and value != ""
    }


def answers_text(answers: Sequence[str]) -> str | None:
    """One text for an item's reference answers."""
    if not answers:
        return None
    return as_text(answers[0] if len(answers) == 1 else list(answers))
