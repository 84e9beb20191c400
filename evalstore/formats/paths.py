"""Dotted paths into nested rows, such as `output.choices.0.text`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from evalstore.formats.cells import unpacked
from evalstore.formats.names import squashed
from evalstore.formats.problems import BadValue


def follow(value: Any, path: str) -> Any:
    """Gives the value at a path, or None. A key may hold dots itself, and a negative position counts from the end."""
    value = _opened(value)
    steps = path.split(".")
    for length in range(len(steps), 0, -1) if isinstance(value, dict | list) else ():
        inner = _child(value, ".".join(steps[:length]))
        if inner is not None and length < len(steps):
            inner = follow(inner, ".".join(steps[length:]))
        if inner is not None:
            return inner
    return None


def paths_in(value: Any, depth: int) -> Iterator[tuple[str, ...]]:
    """Lists the keys that lead to each value, down to a depth."""
    value = _opened(value) if depth else None
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        yield (str(key),)
        yield from ((str(key), *rest) for rest in paths_in(inner, depth - 1))


def _opened(value: Any) -> Any:
    """Parses the JSON in a cell."""
    try:
        return unpacked(value, "value")
    except BadValue:
        return value


def _child(parent: dict[Any, Any] | list[Any], key: str) -> Any:
    if isinstance(parent, list):
        return parent[int(key)] if re.fullmatch(r"-?\d{1,9}", key) and -len(parent) <= int(key) < len(parent) else None
    if key in parent:
        return parent[key]
    alike = [inner for name, inner in parent.items() if squashed(str(name)) == squashed(key)]
    return alike[0] if len(alike) == 1 else None
