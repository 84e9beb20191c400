"""Finds the option that a free-text response chooses. It never guesses: no choice found is None."""

from __future__ import annotations

import re
from collections.abc import Sequence

from evalstore.text.options import letter_index, loosely

_QUOTE = r"""\\?["'”]?"""
_MARKER = re.compile(
    rf"""(?ix)
    (?: (?<!incorrect\ )(?<!wrong\ )(?<![a-z]) answer (?:[ _-]?(?:choice|letter|option|key))?
        (?:\ (?:to|for)\ (?:this|the|your)\ question | \ here)?
      | \b(?:correct|best|final|right|most\ (?:likely|appropriate|accurate))[ _](?:choice|option)
      | (?<=["'])(?:choice|option)(?={_QUOTE}\s*:) )
    [*_]* {_QUOTE} \s{{0,9}}
    (?: [:=：] | [-–—]\ | (?:is|(?:would|should|must|will|might|could|may)\ be|(?:seems|appears)\ to\ be)\b
        (?:,?\ (?:therefore|thus|then|most\ likely|likely|probably|clearly|indeed|actually|still)\b,?)? [*_]*\ ?:? )
    | <answer> | \\boxed(?=\{{) | 答案[是为]?[:：]?
    | (?<![^\n])[\#*\ ]{{0,9}}(?:final\ )?answer[*]*(?=\s+\(?[a-z]\)?\.?[*]*\ *(?:\n|$))
    """
)
_OPENING = r"""(?:\\(?:boxed|text|textbf|mathbf|mathrm)\b|\\(?=["(\[])|\\n|[\s*_$`"'“‘(\[{<（]){0,30}+"""
_CHOICE = re.compile(rf"{_OPENING}(?:(?i:option|choice|letter)\b:?{_OPENING})?([A-Za-z])(?![A-Za-z0-9À-ɏ])")
_STATED_CORRECT = re.compile(
    r"(?:\b(?i:option|choice)\ \(?|\()([A-Z])\)?\**\ is\ "
    r"(?:the\ (?:correct|best|right)\ (?:answer|choice|option)|correct)\b"
    r"|(?:^|[.,]\ )\**([A-Z])\**\ is\ the\ (?:correct|best|right)\ (?:answer|choice|option)\b",
    re.MULTILINE,
)
_LEADING = re.compile(
    r"""[\s*_#"'`]*(?:(?i:option)\ )?(?:\(([A-Za-z])\)|\[([A-Z])\]|([A-Z])\**(?:[.):]|\ *\r?\n)|([a-z])\))"""
)
_PART_OF_A_WORD = re.compile(r"[-'’+&]\w|\.[A-Za-z]\.")
_ANOTHER_LETTER = re.compile(
    r"""[)\]*$"']*(?:\ *(?:,|/|&|,?\ (?:and|or|and/or))\ *[(\[*$"']*([A-Z])(?![\w'’-]))"""
    r"(?=[^\w ]|$| +(?:and|or|are|both|because)\b)"
)
_NEXT_IN_A_LIST = re.compile(r"\.?(?:,|,? and|,? or| ?/) ?\(?([a-z])[.)] ")
_WORD_FOLLOWS = re.compile(r"""[ \t]+[\w(“*]""")
_NOT_A_NOUN = re.compile(r" +(?:\(|(?:because|since|as|which|is|but|and|or|given|based|due|for|with|if|so|here)\b)")


def choice_in(response: str, options: Sequence[str] | None) -> int | None:
    """The last letter marked as the answer, else a leading letter. It may lie beyond the options."""
    conclusion = response.rpartition("</think>")[2]
    if (alone := letter_index(conclusion.strip())) is not None:
        return alone
    for marker in reversed(list(_MARKER.finditer(response))):
        if (found := _CHOICE.match(response, marker.end())) and (letters := _letters_meant(found, options or ())):
            return letters[0] if len(letters) == 1 else None
    if found := _LEADING.match(conclusion):
        letters = _letters_meant(found, options or ())
        if letters:
            return letters[0] if len(letters) == 1 else None
    stated = {_index(found[1] or found[2]) for found in _STATED_CORRECT.finditer(conclusion)}
    return stated.pop() if len(stated) == 1 else None


def _index(letter: str) -> int:
    return ord(letter.upper()) - ord("A")


def _letters_meant(found: re.Match[str], options: Sequence[str]) -> list[int]:
    """No option where the letter is only a word or part of one, and two where the response will not choose."""
    group = found.lastindex or 1
    letter, after = found[group], found.string[found.end(group) : found.end(group) + 1000]
    index = _index(letter)
    if index < len(options) and _begins_with(after.lstrip(" .:)-–*"), options[index]):
        return [index, *_listed_next(after, options, index)]
    # "E. coli", "B cells" and "A and B" can be the text of some option.
    spelt = [i for i, option in enumerate(options) if len(option.strip()) > 2 and _begins_with(letter + after, option)]
    if spelt:
        return [max(spelt, key=lambda i: len(options[i]))]
    if _PART_OF_A_WORD.match(after):
        return []
    if (other := _ANOTHER_LETTER.match(after)) and _index(other[1]) != index:
        return [index, _index(other[1])]
    if _WORD_FOLLOWS.match(after) and (letter in "AI" or letter.islower()):
        return [index] if letter != "a" and _NOT_A_NOUN.match(after) else []
    return [index]


def _listed_next(after: str, options: Sequence[str], index: int) -> list[int]:
    """The second option of a hedge such as "A. Paris or C. Rome"."""
    rest = loosely(after.lstrip(" .:)-–*"))[len(loosely(options[index])) :]
    if (found := _NEXT_IN_A_LIST.match(rest)) and index != (other := _index(found[1])) < len(options):
        return [other] if _begins_with(rest[found.end() :], options[other]) else []
    return []


def _begins_with(text: str, option: str) -> bool:
    loose, start = loosely(text), loosely(option)
    return bool(start) and loose.startswith(start) and not loose[len(start) : len(start) + 1].isalnum()
