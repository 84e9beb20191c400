"""Collects a file's bad rows, so that one error can report them together."""

from __future__ import annotations

from typing import NoReturn, TypeAlias

from evalstore.errors import InputError
from evalstore.formats.limits import MAX_PROBLEMS

Place: TypeAlias = int | str  # a line or row number, or an id


class BadValue(InputError):
    """A cause without a place. Whoever walks the rows adds the file and the line."""


def shown(value: object) -> str:
    """A value as a message quotes it: short, on one line and free of control characters."""
    try:
        text = repr(value[:200] if isinstance(value, str | list) else value)
    except (ValueError, RecursionError):
        return "a very large value"
    return text if len(text) <= 70 else f"{text[:66]}..."


class Problems:
    def __init__(self, source_name: str, unit: str = "line") -> None:
        self.source_name = source_name
        self.unit = unit
        self._found: list[tuple[Place, str]] = []

    def describe(self, place: Place) -> str:
        return f"{self.unit} {place}" if isinstance(place, int) else f"id {shown(place)}"

    def add(self, place: Place, cause: object) -> None:
        self._found.append((place, str(cause).rstrip(".")))
        if len(self._found) > MAX_PROBLEMS:
            self._raise()

    def stop(self, place: Place, cause: object) -> NoReturn:
        """Reports a fault after which nothing more can be read."""
        self.add(place, cause)
        self._raise()

    def check(self) -> None:
        if self._found:
            self._raise()

    def _raise(self) -> NoReturn:
        found = sorted(self._found, key=lambda problem: problem[0] if isinstance(problem[0], int) else 0)
        lines = [f"{self.describe(place)}: {cause}." for place, cause in found[:MAX_PROBLEMS]]
        if len(lines) == 1:
            raise InputError(f"{self.source_name}, {lines[0]}") from None
        count = f"more than {MAX_PROBLEMS}" if len(found) > MAX_PROBLEMS else len(found)
        raise InputError("\n  ".join([f"{self.source_name} has {count} problems:", *lines])) from None
