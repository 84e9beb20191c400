"""Reads a value from JSON as models write it: fenced, cut off, in single quotes, or with LaTeX's backslashes."""

from __future__ import annotations

import json
import re

_VALUE = re.compile(
    r"""(?sx) \s*+ (?: \[\s*+(?=[^,\]]*+\]) )?
    (?: "(?P<double>(?:\\.|[^"\\])*+)" | '(?P<single>(?:\\.|[^'\\])*+)'
      | (?P<bare> \[[^\[\]]*+\] | [^\s"'{\[\]},] (?:[^\n\]},]|(?<=\d),(?=\d{3}))*+ ) )"""
)
# JSON would read the start of \frac, \boxed, \times or \right as a control character.
_ESCAPE = re.compile(r"""(?:\\u[0-9a-fA-F]{4})+|\\["\\/]|\\(?:n(?!eq?\b|u\b|abla)|[rt](?![a-z]))""")


def value_of(key: str, text: str) -> str | None:
    """Finds the key's last value, among those that lie least deep."""
    best, depth, seen = None, 0, 0
    for found in re.finditer(rf"""["']{re.escape(key)}["']\s*+:""", text):
        depth += text.count("{", seen, found.start()) - text.count("}", seen, found.start())
        seen = found.start()
        if best is None or max(depth, 1) <= best[0]:
            best = (max(depth, 1), found.end())
    return value_at(text, best[1]) if best else None


def value_at(text: str, start: int) -> str | None:
    """Gives a string's text, or another value as it is written. A list of one stands for its element."""
    if not (found := _VALUE.match(text, start)):
        return None
    if found["bare"]:
        return None if found["bare"].strip() in ("null", "None") else found["bare"]
    quoted = found["double"] or (found["single"] or "").replace("\\'", "'")
    return _ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"'), quoted).encode("utf-8", "replace").decode()
