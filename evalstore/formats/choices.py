"""Finds the option that each multiple-choice prediction means."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

from evalstore.errors import InputError, counted
from evalstore.formats.cells import whole_number
from evalstore.formats.options import could_be_index, letter_index, named_by, numbers_are_texts, with_text
from evalstore.formats.problems import Problems, shown
from evalstore.formats.responses import choice_in
from evalstore.records import ChoicePredictions

_Options = tuple[str, ...] | None


class Resolved(Struct):
    """Parallel to the predictions."""

    choices: list[int | None]  # the stated option; None where only logits are given, or the prediction is invalid
    invalid: list[bool]


def resolve(
    predictions: ChoicePredictions,
    options_by_id: Mapping[str, tuple[str, ...] | None],
    index_base: int | None,
    source_name: str,
    *,
    strict: bool = True,
) -> Resolved:
    """Without `strict` nothing is raised, and every fault makes its prediction invalid."""
    answers = predictions.answers
    options = list(map(options_by_id.get, predictions.ids))
    letters = {answer: letter_index(answer) if answer else None for answer in set(answers)}
    choices = [
        letter if letter is None or own is None or letter < len(own) else None
        for letter, own in zip(map(letters.get, answers), options, strict=True)
    ]
    invalid = [False] * len(choices)
    if None in choices:
        unsettled = [row for row, choice in enumerate(choices) if choice is None]
        numbers = _read_texts(predictions, options, unsettled, choices)
        if numbers:
            among_texts = index_base is None and any(
                choices[row] is not None and letters[answers[row]] is None and answers[row] for row in unsettled
            )
            known = [row for row in numbers if predictions.ids[row] in options_by_id]
            as_texts = numbers_are_texts(
                ((numbers[row], answers[row] or "", options[row]) for row in known), among_texts=among_texts
            )
            if strict and index_base is None and not as_texts:
                _ask_for_index_base(predictions, options, {row: numbers[row] for row in known}, choices, source_name)
            for row, number in numbers.items():
                choices[row] = _read_number(number, answers[row] or "", options[row], None if as_texts else index_base)
        for row in unsettled:
            stated = _is_filled(answers[row]) or _is_filled(predictions.responses[row])
            invalid[row] = choices[row] is None and (stated or predictions.logits[row] is None)
    if predictions.logits.count(None) < len(choices):
        for row in _unusable_logits(predictions, options, Problems(source_name) if strict else None):
            choices[row], invalid[row] = None, True
    return Resolved(choices, invalid)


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


def _ask_for_index_base(
    predictions: ChoicePredictions,
    options: Sequence[_Options],
    numbers: Mapping[int, int],
    choices: Sequence[int | None],
    source_name: str,
) -> None:
    """Lets pass only stray numbers, among other answers, that no base would make an option."""
    doubtful = [row for row, number in numbers.items() if could_be_index(number, options[row])]
    if not doubtful and (not numbers or any(choice is not None for choice in choices)):
        return
    row = (doubtful or list(numbers))[0]
    raise InputError(
        f"{source_name}: {counted(len(numbers), 'answer is a number', 'answers are numbers')}, such as "
        f"{shown(predictions.answers[row])} for id {shown(predictions.ids[row])}. "
        "Say whether the first option is 0 or 1 with --index-base, or give letters."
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
