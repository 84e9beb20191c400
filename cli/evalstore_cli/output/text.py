"""Makes text harmless to a terminal, and measures and wraps it in terminal cells."""

from __future__ import annotations

import re

# What moves the cursor, reorders a line or hides in a name. Joiners stay: emoji and several scripts need them.
INVISIBLE_BEYOND_ASCII = "\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff"
_INVISIBLE = re.compile(f"[\x00-\x1f{INVISIBLE_BEYOND_ASCII}]")
_NAME_BREAKS = " /-_"


def visible(text: str) -> str:
    """Spells out control and direction characters, as `\\x1b` or `\\u202e`."""
    if text.isprintable():
        return text
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def wrap(text: str, room: int, breaks: str = " ") -> list[str]:
    """Breaks text into lines after any of `breaks`, or inside a word that leaves no choice."""
    lines = []
    while (end := _fitting(text, room)) < len(text):
        after_break = end if text[end] == " " else max(text.rfind(mark, 0, end) for mark in breaks) + 1
        # Some scripts have no spaces, so an early one is a poor place to break.
        if text[:after_break].strip() and (after_break > end // 3 or text[:end].isascii()):
            end = after_break
        lines.append(text[:end].rstrip())
        text = text[end:].lstrip(" ")
    return [*lines, text] if text or not lines else lines


def wrap_name(name: str, room: int) -> list[str]:
    """Keeps every character. Later lines are indented, so that they do not read as rows of their own."""
    if width(name) <= room:
        return [name]
    first, *more = wrap(name, room - 1, _NAME_BREAKS)
    return [first, *(f" {line}" for line in more)]


def hanging(line: str, room: int) -> list[str]:
    """Wraps a message, indenting its later lines."""
    if width(line) <= room:
        return [line]
    first, *more = wrap(line, room - 2)
    return [first, *(f"  {part}" for part in more)]


def excerpt(text: str, room: int, most: int) -> list[str]:
    """At most so many lines, with an ellipsis for the middle. The end stays: a long case ends with its question."""
    lines = wrap(text[: room * (most + 2)], room)
    if len(lines) <= most:
        return lines
    ending = text[-_fitting(text[-room:][::-1], room - 1) :]
    _, space, whole_words = ending[: len(ending) // 2].partition(" ")
    if space:
        ending = whole_words + ending[len(ending) // 2 :]
    return [*lines[: most - 1], f"…{ending}"]


def _fitting(text: str, room: int) -> int:
    """How many leading characters fit; at least one."""
    if text[: room + 1].isascii():
        return min(max(room, 1), len(text))
    used = 0
    for count, character in enumerate(text):
        used += width(character)
        if used > room:
            return max(count, 1)
    return len(text)
