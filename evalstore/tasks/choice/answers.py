"""Finds the option that each multiple-choice prediction means."""

from __future__ import annotations

import math
from collections.abc import Sequence

from evalstore.db.schema import FLAG, INT, answer_table, optional, required
from evalstore.errors import InputError, counted
from evalstore.formats.cells import is_blank, whole_number
from evalstore.formats.problems import Problems, shown
from evalstore.tasks.choice.predictions import ChoicePredictions, from_facts
from evalstore.tasks.prediction_files import InputEvidence
from evalstore.tasks.runs import DerivedAnswers, Evidence, KnownTruth, Rule, RunContext, Tables
from evalstore.text.options import could_be_index, letter_index, named_by, numbers_are_texts, with_text
from evalstore.text.reading import Reading

_Options = tuple[str, ...] | None

# `choice` is the option that a sample's answer or response states. It is null where the logits alone decide.
ANSWERS = answer_table("es_stated_choices", *required(invalid=FLAG), *optional(choice=INT))


class ChoiceEvidence(Evidence):
    """Most of it decides whether whole-number answers are indexes or the texts of options."""

    inputs: InputEvidence
    wrong_lengths: dict[str, str] = {}  # the cause, by the id whose logits are not one for each option
    numbers: int = 0
    has_index: bool = False  # a number that could be an index is no option's text
    shows_texts: bool = False
    has_other_choices: bool = False
    first: tuple[str, str] | None = None  # a number and its id
    first_doubtful: tuple[str, str] | None = None  # one that could be an index


def survey(batch: ChoicePredictions, run: RunContext) -> ChoiceEvidence:
    items, options = run.truth.items, _options(batch, run.truth)
    evidence = ChoiceEvidence(InputEvidence.of(batch.extra, run.truth))
    if batch.logits.count(None) < len(options):
        for name, logits, own in zip(batch.ids, batch.logits, options, strict=True):
            if logits is not None and own is not None and len(logits) != len(own):
                cause = f"the number of logits or probabilities is {len(logits)}, but of options {len(own)}"
                evidence.wrong_lengths[name] = cause

    number_of = {answer: whole_number(answer) for answer in set(batch.answers)}
    texts = {text for text, number in number_of.items() if text and number is None and letter_index(text) is None}
    numbers, among_texts = [], False
    if texts or set(number_of.values()) != {None}:
        for name, answer, own in zip(batch.ids, batch.answers, options, strict=True):
            if answer and (number := number_of[answer]) is not None and name in items:
                numbers.append((number, answer, own))
                evidence.first = evidence.first or (answer, name)
                if could_be_index(number, own):
                    evidence.first_doubtful = evidence.first_doubtful or (answer, name)
            elif answer and answer in texts:
                among_texts = among_texts or bool(named_by(answer, own))
    among_texts = among_texts and run.options.read.index_base is None
    evidence.numbers = len(numbers)
    evidence.has_index = not numbers_are_texts(numbers, among_texts=True)
    evidence.shows_texts = numbers_are_texts(numbers, among_texts=among_texts)
    evidence.has_other_choices = any(
        number_of[answer] is None and _stated(answer, response, own, Reading()) is not None
        for answer, response, own in zip(batch.answers, batch.responses, options, strict=True)
    )
    return evidence


def decide(evidence: ChoiceEvidence, run: RunContext) -> Rule:
    are_texts, has_base = evidence.shows_texts and not evidence.has_index, run.options.read.index_base is not None
    # Stray numbers among other answers pass where no base would make them an option.
    example = evidence.first_doubtful or (None if evidence.has_other_choices else evidence.first)
    if example and not are_texts and not has_base:
        raise InputError(
            f"{run.source}: {counted(evidence.numbers, 'answer is a number', 'answers are numbers')}, such as "
            f"{shown(example[0])} for id {shown(example[1])}. "
            "Say whether the first option is 0 or 1 with --index-base, or give letters."
        )
    problems = Problems(run.source)
    for name, cause in evidence.wrong_lengths.items():
        problems.add(name, cause)
    problems.check()
    evidence.inputs.warn(run)
    return {"numbers_as_texts": True} if are_texts and has_base else {}


def derive(facts: Tables, truth: KnownTruth, rule: Rule, reading: Reading) -> DerivedAnswers:
    batch = from_facts(facts)
    options, base = _options(batch, truth), None if rule.get("numbers_as_texts") else rule.get("index_base")
    letters = {answer: letter_index(answer) if answer else None for answer in set(batch.answers)}
    # Most answers are plain letters, which need no work by row.
    choices = [
        letter if letter is None or own is None or letter < len(own) else None
        for letter, own in zip(map(letters.get, batch.answers), options, strict=True)
    ]
    invalid, tied = [False] * len(choices), 0
    for row in [row for row, choice in enumerate(choices) if choice is None]:
        answer, response = batch.answers[row], batch.responses[row]
        if answer and (number := whole_number(answer)) is not None:
            choices[row] = _numbered(number, answer, options[row], base)
        else:
            choices[row] = _stated(answer, response, options[row], reading)
        is_stated = not (is_blank(answer) and is_blank(response))
        invalid[row] = choices[row] is None and (is_stated or batch.logits[row] is None)
    for row, logits in enumerate(batch.logits if batch.logits.count(None) < len(choices) else ()):
        if logits is not None and not _are_usable(logits, options[row]):
            choices[row], invalid[row] = None, True
        elif logits is not None and choices[row] is None and not invalid[row]:
            tied += logits.count(max(logits)) > 1
    columns = {"id": batch.ids, "sample": batch.samples, "invalid": invalid, "choice": choices}
    return DerivedAnswers(columns, invalid.count(True), tied)


def _options(batch: ChoicePredictions, truth: KnownTruth) -> list[_Options]:
    return [item.options if item else None for item in map(truth.items.get, batch.ids)]


def _stated(answer: str | None, response: str | None, options: _Options, reading: Reading) -> int | None:
    """Finds the option that a letter or a text names, or else the one that the response chooses."""
    if answer and not answer.isspace():
        return next(iter(named_by(answer, options)), None)
    return reading.choice(response, options) if response else None


def _numbered(number: int, spelling: str, options: _Options, index_base: int | None) -> int | None:
    if index_base is not None and could_be_index(number, options):
        index = number - index_base
        return index if index >= 0 and could_be_index(index + 1, options) else None
    if number == -1 and index_base is not None:
        return None
    return next(iter(with_text(spelling, options or ())), None)


def _are_usable(logits: Sequence[float], options: _Options) -> bool:
    fits = options is None or len(logits) == len(options)
    return fits and not any(map(math.isnan, logits)) and math.isfinite(max(logits, default=math.nan))
