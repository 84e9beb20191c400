"""The rule `auto` for free answers: what a response marks as its answer."""

from __future__ import annotations

import re

from evalstore.text import latex, numbers

_MARKED = re.compile(r"(?im)(?:^####|\banswer(?: is:?|\**:))[*\s]*(.+)")


def answer_in(text: str, normalizer: str | None) -> str | None:
    marked = latex.last_box(text) or next(reversed(_MARKED.findall(text)), None)
    if normalizer == "number":
        return numbers.last_in(marked or text)
    return marked or text.strip() or None
