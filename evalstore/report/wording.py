"""Shortens users' text, and makes it safe for a page or a chart."""

from __future__ import annotations

import re
from datetime import datetime

from evalstore.numbers import NULL
from evalstore.rows import Answer

NO_ANSWER = "(no answer)"

# XML forbids most of these, and the overrides of direction would reorder the text that follows a name.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def clip(text: str, most: int = 120) -> str:
    """Cuts text at its end, and replaces characters that a page cannot safely show."""
    return _UNSHOWABLE.sub("\ufffd", text if len(text) <= most else text[: most - 1] + "…")


def name(text: str, most: int = 100) -> str:
    """Cuts a name in its middle, because the runs of one model differ only at the end."""
    return clip(text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}", most)


def day(moment: datetime) -> str:
    return moment.date().isoformat()


def answer(given: Answer) -> str:
    if given is None:
        return NULL
    return clip(given if isinstance(given, str) else "; ".join(given), 200) or NO_ANSWER
