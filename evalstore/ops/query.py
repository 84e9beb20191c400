"""`sql`: one read-only query of the user's."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from evalstore.db.database import Database
from evalstore.errors import InputError
from evalstore.ops import arguments


@contextmanager
def stream(database: Database, query: str, timeout: float) -> Iterator[tuple[list[str], Iterator[Sequence[Any]]]]:
    if not (math.isfinite(timeout) and timeout > 0):
        raise InputError(f"--timeout must be a positive number of seconds, not {timeout}.")
    if not arguments.text("The query", query).strip():
        raise InputError("The query is empty.")
    with database.read() as session, session.untrusted(query, timeout) as (columns, rows):
        yield _distinct(columns), rows


def _distinct(columns: Sequence[str]) -> list[str]:
    """Rows become JSON objects, in which a repeated name would hide a column."""
    names: list[str] = []
    for column in columns:
        name, number = column, 0
        while name in names or (number and name in columns):
            number += 1
            name = f"{column}_{number}"
        names.append(name)
    return names
