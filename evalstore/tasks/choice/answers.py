"""Finds the option that each multiple-choice prediction means."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from evalstore.errors import InputError, counted
from evalstore.formats.cells import whole_number
from evalstore.formats.problems import Problems, shown
from evalstore.records import ChoicePredictions
from evalstore.text.extraction import choice_in
from evalstore.text.options import could_be_index, letter_index, named_by, numbers_are_texts, with_text

_Options = tuple[str, ...] | None


class Numbers(Struct):
    """What decides how whole-number answers are read. The decision is a whole file's, so those of its parts add up."""

    count: int = 0
    may_be_texts: bool = True  # each that could be an index is an option's text
    shown_texts: bool = False  # something shows that the file gives texts
    has_other_choices: bool = False
    first: tuple[str, str] | None = None  # an answer and its id
    first_doubtful: tuple[str, str] | None = None  # one that could be an index

    def __add__(self, other: Numbers) -> Numbers:
        return Numbers(
            self.count + other.count,
            self.may_be_texts and other.may_be_texts,
            self.shown_texts or other.shown_texts,
            self.has_other_choices or other.has_other_choices,
            self.first or other.first,
            self.first_doubtful or other.first_doubtful,
        )

    @property
    def are_texts(self) -> bool:
        return self.may_be_texts and self.shown_texts

    def ask_for_index_base(self, source_name: str) -> None:
        """Lets pass only texts, and stray numbers among other answers that no base would make an option."""
        example = self.first_doubtful or (None if self.has_other_choices else self.first)
        if example and not self.are_texts:
            raise InputError(
                f"{source_name}: {counted(self.count, 'answer is a number', 'answers are numbers')}, such as "
                f"{shown(example[0])} for id {shown(example[1])}. "
                "Say whether the first option is 0 or 1 with --index-base, or give letters."
            )


class Resolved(Struct):
    """Parallel to the predictions."""

    choices: list[int | None]  # the stated option; None where only logits are given, or the prediction is invalid
    invalid: list[bool]
    numbers: Numbers


def resolve(
    predictions: ChoicePredictions,
    options_by_id: Mapping[str, tuple[str, ...] | None],
    index_base: int | None,
    source_name: str,
    *,
    strict: bool = True,
    as_texts: bool | None = None,
) -> Resolved:
    """Without `strict` nothing is raised, and every fault makes its prediction invalid.

    A caller that has only part of a file says with `as_texts` how to read numbers, and itself asks for an index base.
    """
    answers = predictions.answers
    options = list(map(options_by_id.get, predictions.ids))
    letters = {answer: letter_index(answer) if answer else None for answer in set(answers)}
    choices = [
        letter if letter is None or own is None or letter < len(own) else None
        for letter, own in zip(map(letters.get, answers), options, strict=True)
    ]
    invalid = [False] * len(choices)
    evidence = Numbers(has_other_choices=bool(choices))
    if None in choices:
        unsettled = [row for row, choice in enumerate(choices) if choice is None]
        numbers = _read_texts(predictions, options, unsettled, choices)
        among_texts = index_base is None and any(
            choices[row] is not None and letters[answers[row]] is None and answers[row] for row in unsettled
        )
        known = {row: number for row, number in numbers.items() if predictions.ids[row] in options_by_id}
        evidence = _evidence(predictions, options, known, choices, among_texts)
        if as_texts is None:
            as_texts = evidence.are_texts
            if strict and index_base is None:
                evidence.ask_for_index_base(source_name)
        for row, number in numbers.items():
            choices[row] = _read_number(number, answers[row] or "", options[row], None if as_texts else index_base)
        for row in unsettled:
            stated = _is_filled(answers[row]) or _is_filled(predictions.responses[row])
            invalid[row] = choices[row] is None and (stated or predictions.logits[row] is None)
    if predictions.logits.count(None) < len(choices):
        for row in _unusable_logits(predictions, options, Problems(source_name) if strict else None):
            choices[row], invalid[row] = None, True
    return Resolved(choices, invalid, evidence)


def _is_filled(text: str | None) -> bool:
    return bool(text and not text.isspace())


def _read_texts(
    predictions: ChoicePredictions, options: Sequence[_Options], rows: list[int], choices: list[int | None]
) -> dict[int, int]:
    """Fills in the choices that a text or a response gives, and returns the rows whose answer is a whole number."""
    numbers = {}
    number_of = {answer: whole_number(answer) for answer in set(predictions.answers)}
    for row in rows:
        answer, response, own = predictions.answers[row], predictions.responses[row], options[row]
        if (number := number_of[answer]) is not None:
            numbers[row] = number
        elif answer and _is_filled(answer):
            choices[row] = next(iter(named_by(answer, own)), None)
        elif response and (found := choice_in(response, own)) is not None and (own is None or found < len(own)):
            choices[row] = found
    return numbers


def _evidence(
    predictions: ChoicePredictions,
    options: Sequence[_Options],
    numbers: Mapping[int, int],
    choices: Sequence[int | None],
    among_texts: bool,
) -> Numbers:
    def first(rows: Iterable[int]) -> tuple[str, str] | None:
        return next(((predictions.answers[row] or "", predictions.ids[row]) for row in rows), None)

    given = [(number, predictions.answers[row] or "", options[row]) for row, number in numbers.items()]
    return Numbers(
        count=len(numbers),
        may_be_texts=numbers_are_texts(given, among_texts=True),
        shown_texts=numbers_are_texts(given, among_texts=among_texts),
        has_other_choices=choices.count(None) < len(choices),
        first=first(numbers),
        first_doubtful=first(row for row, number in numbers.items() if could_be_index(number, options[row])),
    )


def _read_number(number: int, spelling: str, options: _Options, index_base: int | None) -> int | None:
    if index_base is not None and could_be_index(number, options):
        index = number - index_base
        return index if index >= 0 and could_be_index(index + 1, options) else None
    if number == -1 and index_base is not None:
        return None
    return next(iter(with_text(spelling, options or ())), None)


def _unusable_logits(
    predictions: ChoicePredictions, options: Sequence[_Options], problems: Problems | None
) -> list[int]:
    unusable = []
    for row, (logits, own) in enumerate(zip(predictions.logits, options, strict=True)):
        if logits is None:
            continue
        if own is not None and len(logits) != len(own):
            unusable.append(row)
            if problems:
                cause = f"the number of logits or probabilities is {len(logits)}, but of options {len(own)}"
                problems.add(predictions.ids[row], cause)
        elif any(map(math.isnan, logits)) or not math.isfinite(max(logits, default=math.nan)):
            unusable.append(row)
    if problems:
        problems.check()
    return unusable
