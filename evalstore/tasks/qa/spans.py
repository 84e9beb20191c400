"""Checks the offsets of a gold or predicted answer."""

from __future__ import annotations

from evalstore.formats.cells import as_integer
from evalstore.formats.problems import BadValue


def span_of(text: str, start_value: object, end_value: object) -> tuple[int, int] | tuple[None, None]:
    """Both offsets or neither. A start of -1 means that the answer has no place in the context."""
    start, end = as_integer(start_value, "start"), as_integer(end_value, "end")
    if not text or start == -1 or (start is None and end is None):
        return None, None
    if start is None:
        raise BadValue("there is an end but no start")
    if end is None:
        end = start + len(text)
    if not 0 <= start <= end < 2**31:
        raise BadValue(f"the offsets {start} to {end} are not a span")
    return start, end
