"""Makes a fork wait until no other thread is using a store.

A child inherits other threads' locks and open databases, but not the threads that would release them.
"""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

_LONGEST_WAIT = 60


class _Gate:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.users = Counter[int]()  # how deep each thread is in `held_off`
        self.forks = 0


_gate = _Gate()


@contextmanager
def held_off() -> Iterator[None]:
    """Keeps other threads from forking during the block."""
    gate, thread = _gate, threading.get_ident()
    with gate.changed:
        gate.changed.wait_for(lambda: thread in gate.users or not gate.forks)
        gate.users[thread] += 1
    try:
        yield
    finally:
        with gate.changed:
            gate.users -= Counter([thread])
            gate.changed.notify_all()


def _before() -> None:
    with _gate.changed:
        _gate.forks += 1
        # The others may be waiting for a store that this thread holds.
        if threading.get_ident() not in _gate.users:
            _gate.changed.wait_for(lambda: not _gate.users, _LONGEST_WAIT)


def _in_parent() -> None:
    with _gate.changed:
        _gate.forks -= 1
        _gate.changed.notify_all()


def _in_child() -> None:
    global _gate
    _gate = _Gate()


if hasattr(os, "register_at_fork"):
    # Hooks run last to first, and that of `logging` takes a lock which the other threads need in order to finish.
    import logging  # noqa: F401

    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
