"""Text normalisers for QA. Each gives a text's tokens, joined by single spaces."""

from __future__ import annotations

import re
import string
import unicodedata
from collections.abc import Callable
from functools import partial

from evalstore.errors import unknown_name
from evalstore.text import latex, numbers
from evalstore.text.standard import standard

_ENGLISH_ARTICLES = re.compile(r"\b(?:an?|the)\b")
_ASCII_PUNCTUATION = string.punctuation.encode()
_TRIVIAQA_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}‘’´]")
_MLQA_ARTICLES = {
    "ar": re.compile("ال"),  # anywhere in a word, as in the official script
    "de": re.compile(r"\b(?:ein(?:e[nmsr]?)?|de[rnms]|die|das)\b"),
    "en": _ENGLISH_ARTICLES,
    "es": re.compile(r"\b(?:un|unas?|unos|el|las?|los)\b"),
    "hi": None,
    "vi": re.compile(r"\b(?:của|là|cái|chiếc|những)\b"),
    "zh": None,
}
_CHINESE_CHARACTER = re.compile("[\u4e00-\u9fa5]")


def _squad(text: str) -> str:
    # Deleting bytes is several times faster than str.translate, and no UTF-8 sequence holds an ASCII byte.
    encoded = text.lower().encode("utf-8", "surrogatepass")
    kept = encoded.translate(None, _ASCII_PUNCTUATION).decode("utf-8", "surrogatepass")
    return " ".join(_ENGLISH_ARTICLES.sub(" ", kept).split())


def _exact(text: str) -> str:
    return " ".join(text.split())


def _triviaqa(text: str) -> str:
    return " ".join(_ENGLISH_ARTICLES.sub(" ", _TRIVIAQA_PUNCTUATION.sub(" ", text.lower())).split())


def _mlqa(language: str, text: str) -> str:
    kept = "".join(c for c in text.lower() if c not in string.punctuation and unicodedata.category(c)[0] != "P")
    if articles := _MLQA_ARTICLES[language]:
        kept = articles.sub(" ", kept)
    if language == "zh":
        kept = _CHINESE_CHARACTER.sub(r" \g<0> ", kept)
    return " ".join(kept.split())


def _number(text: str) -> str:
    return numbers.value_of(text) or standard(text)


_BY_NAME: dict[str, Callable[[str], str]] = {
    "standard": standard,
    "squad": _squad,
    "exact": _exact,
    "number": _number,
    "math": latex.plain,
    "triviaqa": _triviaqa,
    **{f"mlqa-{language}": partial(_mlqa, language) for language in _MLQA_ARTICLES},
}
NORMALIZERS: tuple[str, ...] = tuple(_BY_NAME)
# Raise a normaliser's revision when its results change. `upgrade` then derives the stored answers again.
REVISIONS = dict.fromkeys(NORMALIZERS, 1)


def normalizer(name: str = "squad") -> Callable[[str], str]:
    """Finds the normaliser of that name, in any letter case."""
    if found := _BY_NAME.get(name.lower()):
        return found
    raise unknown_name("normalizer", name, NORMALIZERS)
