"""LaTeX answers: finding a box, a plain spelling, and equality by math-verify."""

from __future__ import annotations

import importlib.util
import re
from functools import lru_cache

from evalstore.errors import InputError

_BOX = re.compile(r"\\(?:boxed|fbox)(?![A-Za-z])\s{0,9}")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_UNBRACED = re.compile(r"[^\s$]+")
_LAYOUT = re.compile(r"(\\\\)|\\(?:left|right|displaystyle|q?quad)(?![A-Za-z])|\\[!,;: ()\[\]]|\\?\$|~")
_STYLED = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:bf|rm)|mbox|boxed)\s?\{([^{}]*)\}")
_SPACE = re.compile(r"(\\[A-Za-z]++)\s++(?=[A-Za-z])|(?<=[A-Za-z]{2})(\s++)(?=[A-Za-z]{2})|\s++")
_DELIMITER = re.compile(r"(\\[\\$])|\$|\\[()\[\]]")
_INTEGER = re.compile(r"-?[1-9][0-9]*|0")
_LONGEST = 2000  # characters; more is no formula


def last_box(text: str) -> str | None:
    """Finds what the last box holds. A box that never closes, or is empty, holds nothing."""
    boxes = list(_BOX.finditer(text))
    return box_at(text, boxes[-1].end()) if boxes else None


def box_at(text: str, start: int) -> str | None:
    if text[start : start + 1] != "{":
        found = _UNBRACED.match(text, start)
        return found[0].rstrip(".") or None if found else None
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[start + 1 : brace.start()].strip() or None
    return None


def unstyled(text: str) -> str:
    return _STYLED.sub(r"\1", _STYLED.sub(r"\1", text))


def plain(text: str) -> str:
    """Spells a LaTeX answer without what only lays it out."""
    bare = unstyled(_LAYOUT.sub(r"\1", text)).replace("\\dfrac", "\\frac").replace("\\tfrac", "\\frac")
    return _SPACE.sub(lambda found: f"{found[1]} " if found[1] else " " if found[2] else "", bare).removesuffix(".")


def require() -> None:
    """Raises unless math-verify is installed."""
    if importlib.util.find_spec("math_verify") is None:
        raise InputError("The normaliser 'math' needs math-verify. Install it with: pip install math-verify")


@lru_cache(maxsize=100_000)
def equal(gold: str, answer: str) -> bool:
    """Whether an answer is the same mathematical object as the gold."""
    if plain(gold) == plain(answer) or not plain(answer):
        return bool(plain(answer))
    if _INTEGER.fullmatch(gold) and _INTEGER.fullmatch(answer):
        return False
    from evalstore.text.math_worker import verified

    require()
    return len(answer) <= _LONGEST and verified(_undelimited(gold), _undelimited(answer))


def _undelimited(text: str) -> str:
    return _DELIMITER.sub(r"\1", text).strip().removesuffix(".")
