"""Every error and warning that evalstore raises on purpose."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


class EvalstoreError(Exception):
    """The base of all evalstore's errors. Its text is written for the user."""


class InputError(EvalstoreError):
    """A file, an option or a name is wrong. The store is unchanged."""


class StoreError(EvalstoreError):
    """The store is missing, locked, full, damaged, or of another schema version."""


class EvalstoreWarning(UserWarning):
    """Something to know before trusting a result. The result's `warnings` hold the same texts."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    """An error that suggests the nearest known names, or lists the first few."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = [by_lower_case[match] for match in get_close_matches(name.lower(), by_lower_case, n=3)]
    if nearest:
        hint = f"Did you mean {' or '.join(map(repr, nearest))}?"
    elif by_lower_case:
        hint = f"Known: {some(by_lower_case.values(), 12)}."
    else:
        hint = "There are none yet."
    return InputError(f"Unknown {kind} {name!r}. {hint}")


def some(names: Iterable[str], most: int = 5) -> str:
    """The first few names for a message, and how many more there are."""
    listed = list(names)
    shown = ", ".join(map(repr, listed[:most]))
    return shown if len(listed) <= most else f"{shown} and {len(listed) - most:,} more"


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """'1 item' or '1,200 items'."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
