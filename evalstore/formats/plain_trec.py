"""Spots TREC runs so plain that a database's own CSV reader reads them exactly as the general reader does."""

from __future__ import annotations

import re
from collections.abc import Iterator
from gzip import GzipFile
from itertools import chain
from pathlib import Path
from typing import IO

from evalstore.formats.sources import Source
from evalstore.records import ReadOptions

# Without quotes, comments, other separators or anything outside ASCII, there is one way to split a line.
_PLAIN_BYTES = bytes(set(range(0x21, 0x7F)) - set(b'",;{}[]|')) + b"\n"
_FIRST_LINE = re.compile(rb"[^\s#]\S*([ \t])Q0\1\S+\1\d+\1\S+\1\S+(\r?)\n")
_BLOCK = 1 << 20


def offer_plain(source: Source, options: ReadOptions, target: Path) -> str | None:
    """Puts the run's lines at `target`, and returns the one character between their fields.

    None means that the run needs the general reader.
    """
    if source.data is not None or options.map or options.encoding or options.format not in (None, "trec"):
        return None
    with source.open() as stream:
        first = _FIRST_LINE.fullmatch(stream.readline(_BLOCK))
        if first is None:
            return None
        separator, has_returns = first[1], bool(first[2])
        blocks: Iterator[bytes] = chain([first[0]], _whole_lines(stream))
        if has_returns:
            blocks = (block.replace(b"\r\n", b"\n") for block in blocks)
        if source.path is not None and not has_returns and not isinstance(stream, GzipFile):
            is_plain = all(_is_plain(block, separator) for block in blocks) and _link(source.path, target)
        else:
            is_plain = _copy_while_plain(blocks, separator, target)
    return separator.decode() if is_plain else None


def _whole_lines(stream: IO[bytes]) -> Iterator[bytes]:
    # Cutting a huge line can only make a block look less plain.
    while block := stream.read(_BLOCK):
        yield block + stream.readline(4 * _BLOCK)


def _is_plain(lines: bytes, separator: bytes) -> bool:
    has_comment = b"#" in lines and (lines.startswith(b"#") or b"\n#" in lines)
    return not has_comment and not lines.translate(None, _PLAIN_BYTES + separator)


def _link(path: Path, target: Path) -> bool:
    try:
        target.symlink_to(path.resolve())
    except OSError:
        return False
    return True


def _copy_while_plain(blocks: Iterator[bytes], separator: bytes, target: Path) -> bool:
    """A failure to write only hands over: the general reader needs less room, and names any fault of the source."""
    try:
        with target.open("wb") as copy:
            for block in blocks:
                if not _is_plain(block, separator):
                    return False
                copy.write(block)
    except OSError:
        return False
    return True
