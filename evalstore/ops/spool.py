"""Lets a query run at its own pace, whatever its reader's, so that a pager never holds the store's lock."""

from __future__ import annotations

import pickle
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import Any

from evalstore.errors import StoreError

_ROWS_AT_ONCE = 2048
_BYTES_IN_MEMORY = 16 << 20


class Spool:
    """Rows that one thread adds and another reads. Those in between wait in a temporary file without a name."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115 - see `close`
        self._changed = threading.Condition()
        self._read = self._written = 0
        self._ended = False
        self._error: BaseException | None = None

    def add(self, rows: Iterable[Sequence[Any]]) -> None:
        """Returns early once the reader has left."""
        remaining = iter(rows)
        while batch := list(islice(remaining, _ROWS_AT_ONCE)):
            packed = pickle.dumps(batch, pickle.HIGHEST_PROTOCOL)
            with self._changed:
                if self._file.closed:
                    return
                if self._read == self._written:
                    self._read = self._written = 0
                try:
                    self._file.seek(self._written)
                    self._written += self._file.write(packed)
                    self._file.flush()
                except OSError as error:
                    raise StoreError(f"Cannot hold the result in a temporary file: {error.strerror}.") from None
                self._changed.notify()

    def end(self, error: BaseException | None = None) -> None:
        """The reader gets the error after the rows that came before it."""
        with self._changed:
            self._ended, self._error = True, error
            self._changed.notify()

    def __iter__(self) -> Iterator[Sequence[Any]]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._read < self._written or self._ended)
                if self._read == self._written:
                    break
                self._file.seek(self._read)
                batch = pickle.load(self._file)
                self._read = self._file.tell()
            yield from batch
        if self._error:
            raise self._error

    def close(self) -> None:
        with self._changed:
            self._file.close()
