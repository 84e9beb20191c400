"""A standard stream, with its width, colours and encoding."""

from __future__ import annotations

import codecs
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Literal, TextIO, TypeAlias

from evalstore_cli.output import text

Style: TypeAlias = Literal["bold", "dim", "red", "green", "yellow", "blue", "magenta", "cyan"]

_PIECES_AT_ONCE = 200
_ANSI = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "blue": 34, "magenta": 35, "cyan": 36}
_IN_ASCII = str.maketrans("–−…·─│┤└●■▲◆○□", "--~.-|++o#^*x=")


class OutputError(Exception):
    """The output cannot be written, as on a full disk."""


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._encoding = codecs.lookup(stream.encoding or "utf-8").name
        self.is_terminal = stream.isatty()
        self.is_legacy_terminal = self.is_terminal and self._encoding != "utf-8"
        self.moves_cursor = self.is_terminal and os.environ.get("TERM") != "dumb"
        self._coloured = self.moves_cursor and not os.environ.get("NO_COLOR")
        self.width = _width(stream)

    @classmethod
    def out(cls) -> Screen:
        return cls(sys.stdout)

    @classmethod
    def err(cls) -> Screen:
        return cls(sys.stderr)

    def shown(self, words: str) -> str:
        """Text as this screen will show it, which is what must be measured: on one line, and with no effects."""
        return self._encodable(text.visible(words))

    def styled(self, words: str, style: Style | None) -> str:
        return f"\x1b[{_ANSI[style]}m{words}\x1b[0m" if style and words and self._coloured else words

    def print(self, *lines: str) -> None:
        """Writes lines for people. Users' text in them must have passed through `shown`."""
        with self._writing():
            self._stream.write(self._encodable("".join(f"{line}\n" for line in lines)))

    def send(self, pieces: Iterable[str]) -> None:
        """Writes data. A file or a pipe gets UTF-8 whatever the locale, so that nothing is lost."""
        encoding = self._encoding if self.is_terminal else "utf-8"
        remaining = iter(pieces)
        with self._writing():
            self._stream.flush()
            # In batches, because standard output may be unbuffered.
            while batch := list(islice(remaining, _PIECES_AT_ONCE)):
                self._write_all("".join(batch).encode(encoding, "backslashreplace"))

    def _write_all(self, content: bytes) -> None:
        """An unbuffered stream may take only a part, as when the disk fills."""
        while content:
            content = content[self._stream.buffer.write(content) :]

    def _encodable(self, words: str) -> str:
        if words.isascii():
            return words
        if self._encoding != "utf-8":
            words = words.translate(_IN_ASCII)
        return words.encode(self._encoding, "backslashreplace").decode(self._encoding)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
            self._stream.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise OutputError(f"Cannot write the output: {error.strerror}.") from error


def remark(message: str, *, label: str = "", style: Style | None = None) -> None:
    """Writes to standard error. If that fails, the command's own result still stands."""
    screen = Screen.err()
    first, *more = (screen.shown(line) for line in f"{label} {message}".strip().split("\n"))
    # Indented, a line break in a user's text cannot pass for a message of its own.
    lines = [first, *(line if line.startswith(" ") else f"  {line}" for line in more)]
    if screen.is_terminal:
        lines = [part for line in lines for part in text.hanging(line, screen.width)]
    lines[0] = screen.styled(label, style) + lines[0].removeprefix(label)
    with suppress(BrokenPipeError, OutputError):
        screen.print(*lines)


def _width(stream: TextIO) -> int:
    columns = os.environ.get("COLUMNS", "")
    if columns.isdecimal() and int(columns):
        return max(int(columns), 20)
    # Output that is piped to a pager still ends up on the terminal of standard error.
    for candidate in (stream, sys.stderr):
        with suppress(OSError, ValueError):
            return max(os.get_terminal_size(candidate.fileno()).columns or 80, 20)
    return 80
