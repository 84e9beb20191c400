"""Finds a text file's encoding and measures it, in one pass that holds little of it."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from evalstore.errors import InputError
from evalstore.formats.limits import MAX_LINE
from evalstore.formats.sources import Source
from evalstore.formats.table import BATCH_ROWS
from evalstore.records import Warn

_CHUNK = 1 << 20
_BATCH_CHARACTERS = 16_000_000
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = re.compile("[\0-\x08\x0e-\x19]")


class _Undecodable(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


class _Stretch:
    """Watches for more than MAX_LINE characters without any of some marks."""

    def __init__(self, marks: str) -> None:
        self.marks = marks
        self.length = 0
        self.too_long_at: int | None = None

    def feed(self, chunk: str, line: int) -> None:
        found = [position for mark in self.marks if (position := chunk.find(mark)) >= 0]
        self.length += min(found, default=len(chunk))
        if self.length > MAX_LINE and self.too_long_at is None:
            self.too_long_at = line
        if found:
            self.length = len(chunk) - 1 - max(map(chunk.rfind, self.marks))


class Text:
    """A source that is known to decode. `head` is its beginning, for telling formats apart."""

    def __init__(self, source: Source, encoding: str | None, warn: Warn) -> None:
        self.name = source.name
        self._source = source
        try:
            self._choose_encoding(encoding, warn)
        except _Undecodable as error:
            raise InputError(
                f"{self.name}, line {error.line}: the text is not valid {self.encoding}. "
                "Name the file's encoding with --encoding."
            ) from None
        if self.is_all_in_head and (not self.head or self.head.isspace()):
            raise InputError(f"{self.name} is empty.")
        if len(_CONTROL.findall(self.head, 0, 1000)) > max(10, min(self.size, 1000) // 20):
            raise InputError(f"{self.name} is binary data, or text in an encoding that --encoding must name.")

    @property
    def batch_rows(self) -> int:
        """How many rows of this file make a batch of moderate size."""
        return max(10, min(BATCH_ROWS, _BATCH_CHARACTERS * self._line_count // self.size))

    @contextmanager
    def open(self) -> Iterator[IO[str]]:
        """The text without its byte-order mark. Lines keep their ends."""
        if self.is_all_in_head:
            yield io.StringIO(self.head, newline="")
            return
        with self._source.open() as stream, io.TextIOWrapper(stream, self.encoding, newline="") as text:
            if self._has_mark:
                text.read(1)
            yield text

    @property
    def is_all_in_head(self) -> bool:
        return self.size <= len(self.head)

    def check_line_length(self) -> None:
        if line := self._line.too_long_at:
            raise self._too_long(line)

    def _too_long(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line}: a line or field is longer than {MAX_LINE:,} characters, which is the limit."
        )

    def _choose_encoding(self, named: str | None, warn: Warn) -> None:
        if named is not None:
            try:
                b"abcd".decode(named, "ignore")
            except (LookupError, ValueError):
                raise InputError(f"Unknown encoding {named!r}. Examples: utf-8, utf-16, cp1252, gb18030.") from None
            return self._measure(named)
        with self._source.open() as stream:
            start = stream.read(64)
        for mark, encoding in _MARKS:
            if start.startswith(mark):
                return self._measure(encoding)
        for pattern, encoding in ((rb"([^\0]\0){4}", "utf-16-le"), (rb"(\0[^\0]){4}", "utf-16-be")):
            if re.match(pattern, start):
                self._measure(encoding)
                return warn(f"{self.name} has no byte-order mark, and was read as {encoding}.")
        try:
            return self._measure("utf-8")
        except _Undecodable as error:
            if self._is_mostly_utf8():
                raise
            line = error.line
        self._measure("cp1252")
        return warn(
            f"{self.name} is not UTF-8 (line {line}), so it was read as Windows-1252. Name another with --encoding."
        )

    def _is_mostly_utf8(self) -> bool:
        """Damaged UTF-8 must not be read as Windows-1252, which would garble all its sound characters."""
        sound = damaged = 0
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with self._source.open() as stream:
            while data := stream.read(_CHUNK):
                chunk = decoder.decode(data)
                damaged += (count := chunk.count("\ufffd"))
                sound += len(chunk) - len(chunk.encode("ascii", "ignore")) - count
        return sound > damaged

    def _measure(self, encoding: str) -> None:
        self.encoding, self.head, self.size, self._line_count = encoding, "", 0, 1
        self._line, field = _Stretch("\n\r"), _Stretch('\n\r"')
        self._has_mark = False
        decoder = codecs.getincrementaldecoder(encoding)()
        with self._source.open() as stream:
            while True:
                data = stream.read(_CHUNK)
                try:
                    chunk = decoder.decode(data, final=not data)
                except UnicodeError as error:
                    before = data[: getattr(error, "start", 0)]
                    raise _Undecodable(self._line_count + before.count(b"\n")) from None
                if chunk and not self.size:
                    self._has_mark = chunk[0] == "\ufeff"
                    self.head = chunk = chunk.removeprefix("\ufeff")
                self._line.feed(chunk, self._line_count)
                field.feed(chunk, self._line_count)
                if field.too_long_at:
                    raise self._too_long(field.too_long_at)
                self.size += len(chunk)
                self._line_count += chunk.count("\n")
                if not data:
                    return
