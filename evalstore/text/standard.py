"""The `standard` normaliser: SQuAD's rules, but for the punctuation that carries meaning, in any script."""

from __future__ import annotations

import re
import string
import unicodedata
from functools import cache
from itertools import pairwise

# Scripts that are written without spaces: Thai, Lao, Burmese, Khmer, kana and Han.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af]"
)

_ARTICLES = frozenset({"a", "an", "the"})
_PUNCTUATION = string.punctuation.encode()
# A mark that is kept hides as a control character while the others are deleted.
_KEPT, _HIDDEN = ".-+#/:^*<>=", "\x01\x02\x03\x04\x05\x06\x07\x08\x0e\x0f\x10"
_HIDE = str.maketrans(_KEPT, _HIDDEN)
_SHOW = bytes.maketrans(_HIDDEN.encode(), _KEPT.encode())
_CONTROLS = re.compile("[\x01-\x08\x0e-\x10]")
_MAY_MEAN_MORE = re.compile(r"[-+#<>=\x01-\x08\x0e-\x10]|[.,/:^*]\d")
_MEANINGFUL = re.compile(
    r"""(?x) (?=[-+\#<>!\d.,/:^*]) (?:
      (?: (?<![\w.%)\]+-]) - (?=[$£€¥]?\.?\d) | (?<=\de)-(?=\d) )
    | (?P<dotted> (?<![\d.]) \d++ (?:\.\d++){2,}+ )
    | (?P<whole> (?<![\d,]) \d{1,3} (?:(?:,\d\d){0,5},\d{3})++ (?!\d) | (?<!\d)\d++(?=\.\d) | (?<![\w.)])(?=\.\d) )
      (?: \.(?P<decimals>\d++) )?
    | (?<=\d) (?: (?P<gap>[-,]) | [+/:^*] ) (?=\d)
    | (?<=[^\W_]) (?:\+{1,3}|\#) (?![\w+\#])
    | (?: (?<=\b[a-z]) | (?<=\bab) | (?<=\brh) | (?<=\baa) | (?<=\bbb) | (?<=\bbbb) ) - (?![\w-]|\ (?:and|or|to)\b)
    | (?P<relation> (?<![-<>=]) (?:[<>]=?|!=) (?=\ ?[-$£€]?\.?\d) | (?<=\ )(?:[<>]=?|!=)(?=\ ) )
    )"""
)
# After these words, "a" is a name and no article.
_NAMED_BY_LETTER = frozenset(
    {"vitamin", "hepatitis", "influenza", "hemophilia", "haemophilia", "immunoglobulin", "chlorophyll", "type", "group"}
    | {"class", "grade", "plan", "model", "series", "serie", "section", "option", "category"}
)
_RAISED_OR_FRACTION = re.compile("(?<=[0-9])(?:([⁰¹²³⁴-⁹⁻]+)|[¼-¾⅐-⅞])")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_IN_ASCII = {"≤": "<=", "≥": ">=", "≠": "!=", "−": "-", "⁄": "/", "♯": "#", "—": " ", "ʼ": "'", "\u0307": ""}


def standard(text: str) -> str:
    """Gives a text's tokens in lower case, without articles and without punctuation that only punctuates."""
    folded = text.lower() if text.isascii() else _folded(text)
    marked = _MEANINGFUL.sub(_kept, _CONTROLS.sub("", folded)) if _MAY_MEAN_MORE.search(folded) else folded
    tokens = marked.encode("utf-8", "replace").translate(_SHOW, _PUNCTUATION).decode().split()
    if not tokens:
        return "".join(folded.split())
    if _ARTICLES.isdisjoint(tokens):
        return " ".join(tokens)
    kept = [
        token
        for before, token in pairwise(["", *tokens])
        if token not in _ARTICLES or (token == "a" and before in _NAMED_BY_LETTER)
    ]
    return " ".join(kept or tokens)


def _folded(text: str) -> str:
    """Spells marks and digits in ASCII, and makes a token of each unspaced character."""
    return _NOT_ASCII.sub(lambda found: _character(found[0]), caseless(text.replace("´", "'")))


def caseless(text: str) -> str:
    """Gives one spelling to texts that differ only in letter case or in Unicode form."""
    if text.isascii():
        return text.lower()
    # NFKC alone would turn 10² into 102, and 1½ into 11/2.
    apart = _RAISED_OR_FRACTION.sub(lambda found: ("^" if found[1] else " ") + found[0], text)
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", apart).casefold())


@cache
def _character(character: str) -> str:
    category = unicodedata.category(character)
    if character in _IN_ASCII:
        return _IN_ASCII[character]
    if category == "Pd":
        return "-"
    if category[0] == "P":
        return '" ' if "\u3000" <= character <= "\u30ff" else '"'
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category == "Cf" or "\ufe00" <= character <= "\ufe0f":
        return ""
    return f" {character} " if UNSPACED.match(character) else character


def _kept(found: re.Match[str]) -> str:
    if found["whole"] is not None:
        decimals = (found["decimals"] or "").rstrip("0")
        return f"{found['whole'] or 0}{'.' if decimals else ''}{decimals}".translate(_HIDE)
    if found["relation"]:
        return f" {found[0].replace('!=', '<>')} ".translate(_HIDE)
    return " " if found["gap"] else found[0].translate(_HIDE)
