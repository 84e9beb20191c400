"""Matches a file's options and answers to the truth's options: shuffled ones, and those that look like letters."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeAlias

from evalstore.errors import InputError
from evalstore.formats import names
from evalstore.formats.cells import Cells, is_blank, whole_number
from evalstore.formats.fields import Fields
from evalstore.formats.problems import BadValue, shown
from evalstore.formats.table import Batch
from evalstore.records import Item
from evalstore.tasks.carried import bare
from evalstore.tasks.option_lists import listed_options, option_columns, options_in_cells
from evalstore.tasks.runs import Evidence
from evalstore.text.options import letter_index, letter_of, loosely, named_by, with_text

Options: TypeAlias = tuple[str, ...] | None

_NUMBER = re.compile(r"\s*[-+]?(?:[\d.]+(?:e[-+]?\d+)?|inf|nan)\s*", re.IGNORECASE)


def carried_options(fields: Fields, batch: Batch) -> list[Options]:
    """Reads each row's options, where it has any that can be read."""
    unused = fields.unused()
    listed = fields.columns.get("options") or next(filter(unused.__contains__, map(fields.find, names.OPTIONS)), None)
    try:
        columns = [] if listed else [batch.column(name) for name in option_columns(fields, {}).values()]
    except InputError:
        columns = []
    found: list[Options] = [None] * len(batch.places)
    cells = Cells()
    for row, value in enumerate(batch.column(listed) if listed else zip(*columns, strict=True)):
        with suppress(BadValue):
            if not is_blank(value):
                found[row] = listed_options(cells, value)[0] if listed else options_in_cells(cells, list(value))
    return found


def as_set(choices: Iterable[int]) -> str:
    """Writes options as the views search them, with a comma on each side of each."""
    return f",{','.join(map(str, sorted(choices)))},"


def are_numbers(options: Sequence[str]) -> bool:
    return all(map(_NUMBER.fullmatch, options))


def are_their_indexes(options: Options) -> bool:
    """Whether options count up from 0 or from 1, so that a number means the same as a text and as an index."""
    return options is not None and any(options == tuple(map(str, range(n, n + len(options)))) for n in (0, 1))


def order_in(given: Sequence[str], known: Sequence[str]) -> list[int] | None:
    """Gives the truth's index of each of a run's options, or None if they are other options."""
    in_place = list(range(len(given)))
    if tuple(given) == tuple(known):
        return in_place
    if len(given) != len(known):
        return None
    unlettered = [re.sub(rf"^\(?{letter_of(at)}[.:)]\s*", "", text, flags=re.I) for at, text in enumerate(given)]
    keys: list[Callable[[str, str], bool]] = [
        lambda text, option: text.strip() == option.strip(),
        lambda text, option: loosely(text) == loosely(option) or bool(with_text(text, [option])),
        lambda text, option: not re.search(r"\d", text) and bare(text) == bare(option),
    ]
    for is_same in keys:
        for texts in (given, unlettered):
            left = list(in_place)
            order = []
            for text in texts:
                if (index := next((index for index in left if is_same(text, known[index])), None)) is not None:
                    order.append(index)
                    left.remove(index)
            if not left:
                return order
    # Some files list only the letters.
    return in_place if list(map(letter_index, given)) == in_place else None


def meant_by(value: str | None, options: Options) -> set[int]:
    """Gives every option that a value could mean: as a letter, a text, or an index from 0 or from 1."""
    number = whole_number(value)
    indexes = () if number is None else (number, number - 1)
    found = {*named_by(value or "", options), *with_text(value or "", options or ()), *indexes}
    return {index for index in found if 0 <= index < len(options or range(26))}


def have_letters(items: Iterable[Item]) -> bool:
    """Whether any option's text is a letter. In most datasets none is, and no answer can be in doubt."""
    texts = {text for item in items for text in item.options or ()}
    return any(letter_index(text) is not None for text in texts if len(text) < 12)


class LetterEvidence(Evidence):
    """Whether a file's answers are letters or texts, for those that are one option's letter and another's text."""

    letters: int = 0
    texts: int = 0
    doubtful: str | None = None

    @classmethod
    def of(cls, answers: Iterable[tuple[str | None, Options]]) -> LetterEvidence:
        evidence, index_of = cls(), cache(letter_index)
        for (answer, options), count in Counter(answers).items():
            if not (answer and options):
                continue
            if (letter := index_of(answer)) is None or letter >= len(options):
                evidence.texts += count * bool(with_text(answer, options))
            elif min(map(len, options)) > len(answer) + 2 or not (found := with_text(answer, options)):
                evidence.letters += count
            elif letter not in found:
                evidence.doubtful = evidence.doubtful or answer
        return evidence

    def are_texts(self, source: str, chosen: str | None) -> bool:
        """The answers that leave no doubt decide, if nine in ten of them are of one kind."""
        if self.doubtful is None or chosen:
            return self.doubtful is not None and chosen == "texts"
        if max(self.letters, self.texts) <= 9 * min(self.letters, self.texts):
            raise InputError(
                f"{source}: the answer {shown(self.doubtful)} is the letter of one option and the text of another, and "
                "the other answers do not show which is meant. Give --answers letters or --answers texts."
            )
        return self.texts > self.letters
