"""`sql`: one read-only query of the user's."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import InputError
from evalstore.ops import arguments
from evalstore.ops.spool import Spool
from evalstore.results import Rows
from evalstore.rows import SqlRow


def whole(database: Database, query: str, timeout: float) -> Rows[SqlRow]:
    _check(query, timeout)
    with database.read() as session, session.untrusted(query, timeout) as (columns, rows):
        names = _distinct(columns)
        return Rows((SqlRow(zip(names, row, strict=True)) for row in rows), names)


@contextmanager
def stream(database: Database, query: str, timeout: float) -> Iterator[tuple[list[str], Iterator[Sequence[Any]]]]:
    """The query runs in a thread, so neither its time limit nor its lock depends on how fast the rows are read."""
    _check(query, timeout)
    spool, abandoned = Spool(), threading.Event()
    sessions: list[Session] = []

    def run() -> None:
        try:
            with database.read() as session:
                sessions.append(session)
                if not abandoned.is_set():
                    with session.untrusted(query, timeout) as (columns, rows):
                        spool.add([_distinct(columns)])
                        spool.add(rows)
        except BaseException as error:
            spool.end(error)
        else:
            spool.end()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        rows = iter(spool)
        yield list(next(rows)), rows
    finally:
        abandoned.set()
        with suppress(OSError):
            spool.close()
        # A thread that still waits for the store ends by itself.
        while sessions and thread.is_alive():
            # Its connection may close at any moment.
            with suppress(Exception):
                sessions[0].interrupt()
            thread.join(0.05)


def _check(query: str, timeout: float) -> None:
    if not (math.isfinite(timeout) and timeout > 0):
        raise InputError(f"--timeout must be a positive number of seconds, not {timeout}.")
    if not arguments.text("The query", query).strip():
        raise InputError("The query is empty.")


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
