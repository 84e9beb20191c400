"""Spots TREC runs so plain that a database's own CSV reader reads them exactly as the general reader does."""

from __future__ import annotations

import re
from gzip import GzipFile

from evalstore.formats.sources import Source
from evalstore.records import ReadOptions

# Without quotes, comments, other separators or anything outside ASCII, there is one way to split a line.
_PLAIN_BYTES = bytes(set(range(0x21, 0x7F)) - set(b'"#,;{}[]|')) + b"\n"
_FIRST_LINE = re.compile(rb"\S+([ \t])Q0\1\S+\1\d+\1\S+\1\S+\n")


def plain_separator(source: Source, options: ReadOptions) -> str | None:
    """The one character between the fields, or None if the file needs the general reader."""
    if source.path is None or options.map or options.encoding or options.format not in (None, "trec"):
        return None
    with source.open() as stream:
        first = _FIRST_LINE.match(block := stream.read(1 << 20))
        if first is None or isinstance(stream, GzipFile):
            return None
        while block:
            if block.translate(None, _PLAIN_BYTES + first[1]):
                return None
            block = stream.read(1 << 20)
    return first[1].decode()
