"""How a letter, a text or a number names one of an item's options."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from string import ascii_uppercase

from evalstore.text.standard import caseless

_LETTER = re.compile(r"""(?:[Oo]ption\s+|[Cc]hoice\s+)?[*_$"'`]*[(\[]?\s*([A-Za-z])\s*[)\]]?[.:]?[*_$"'`]*\.?""")
_BETWEEN_LETTERS = re.compile(r"(?:[\s,;|&+、，]|\band\b)+")
_LETTER_AND_TEXT = re.compile(r"\(?([A-Za-z])(?:[.:)]|\s+-)\s*(\S.*)", re.DOTALL)


def letter_of(index: int) -> str:
    """Names an option as the views do: by a letter, or from the 27th on by its number."""
    return ascii_uppercase[index] if index < len(ascii_uppercase) else f"#{index + 1}"


def letter_index(text: str) -> int | None:
    """The position that `b`, `(B)` or `B.` stands for."""
    found = _LETTER.fullmatch(unicodedata.normalize("NFKC", text).strip()) if len(text) < 40 else None
    return ascii_uppercase.index(found[1].upper()) if found else None


def loosely(text: str) -> str:
    return " ".join(caseless(text).split()).removesuffix(".")


def with_text(text: str, options: Sequence[str]) -> list[int]:
    """The options with this text: exactly, or else apart from case, space and form, or else as the same number."""
    if text in options:
        return [index for index, option in enumerate(options) if option == text]
    if not text.isascii():
        composed = unicodedata.normalize("NFC", text)
        if found := [index for index, option in enumerate(options) if unicodedata.normalize("NFC", option) == composed]:
            return found
    loose = loosely(text)
    found = [index for index, option in enumerate(options) if loosely(option) == loose]
    if not found and (number := _decimal(loose)) is not None:
        return [index for index, option in enumerate(options) if _decimal(option.strip()) == number]
    return found


def _decimal(text: str) -> str | None:
    """A number without the zeros that a float adds or drops, so that 2.5 finds "2.50"."""
    if not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text):
        return None
    return text.rstrip("0").rstrip(".") if "." in text else text


def named_by(answer: str, options: Sequence[str] | None) -> list[int]:
    """The options that a letter, a text, or both together name. The letter of an option wins over a text."""
    letter = letter_index(answer)
    if letter is not None and (options is None or letter < len(options)):
        return [letter]
    if options is None:
        return []
    if found := with_text(answer, options):
        return found
    if both := _LETTER_AND_TEXT.fullmatch(answer.strip()):
        letter = ascii_uppercase.index(both[1].upper())
        return [letter] if letter in with_text(both[2], options) else []
    return []


def several_named_by(answer: str, options: Sequence[str] | None) -> list[int]:
    """The two or more options that `A,D`, `A and D`, `AD` or a JSON list names. An option's own text wins."""
    text, count = answer.strip(), len(ascii_uppercase if options is None else options)
    if with_text(answer, options or ()):
        return []
    parts = [part for part in _BETWEEN_LETTERS.split(text.strip("[]{}*.")) if part]
    if len(parts) == 1 and re.fullmatch("[A-Z]+", parts[0]):
        # Without options, a word in capitals shows itself by its late letters.
        is_set = len(set(parts[0])) == len(parts[0]) and (options or max(parts[0]) <= "H")
        parts = list(parts[0]) if is_set else []
    found = [[at] if (at := letter_index(part)) is not None and at < count else [] for part in parts]
    if not all(found) and text.startswith('["'):
        with suppress(ValueError, RecursionError):
            found = [named_by(str(entry), options) for entry in json.loads(text)]
    elif not all(found):
        found = [named_by(part, options) for part in re.split(r"\s*[,;|]\s*", text)]
    chosen = sorted({each[0] for each in found}) if all(len(each) == 1 for each in found) else []
    return chosen if len(chosen) > 1 else []


def could_be_index(number: int, options: Sequence[str] | None) -> bool:
    return 0 <= number <= (len(ascii_uppercase) if options is None else len(options))


def numbers_are_texts(numbers: Iterable[tuple[int, str, Sequence[str] | None]], *, among_texts: bool) -> bool:
    """Whether a file's whole-number answers, each given with its spelling and its options, are plainly option texts.

    Each that could be an index must be an option's text, and something must show that the file gives texts.
    """
    proven = among_texts
    for number, spelling, options in numbers:
        is_text = options is not None and bool(with_text(spelling, options))
        if could_be_index(number, options) and not is_text:
            return False
        proven = proven or (is_text and number != -1 and not could_be_index(number, options))
    return proven
