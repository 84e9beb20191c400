"""Makes items and predictions of Inspect's samples.

`shuffle_choices` reorders a sample's choices and moves its target letter without leaving a trace in the log. So
choices are sorted, and letters are replaced by the texts that they name: every shuffle then gives the same item.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from evalstore.formats.cells import clean
from evalstore.formats.logs.fields import answers_text, tags_of
from evalstore.formats.logs.inspect_records import Message, Sample, Score
from evalstore.records import Item

_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")


def item_of(sample: Sample, tag_columns: Sequence[str]) -> Item:
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    return Item(
        id=clean(str(sample.id)),
        question=clean(_input_text(sample)),
        options=tuple(sorted(map(clean, sample.choices))) if sample.choices else None,
        target=answers_text(_named_choices(targets, sample) or targets) or None,
        tags=tags_of(sample.metadata or {}, tag_columns),
    )


def prediction_of(sample: Sample, score: Score | None) -> str | None:
    """The answer that the scorer extracted, else all that the model wrote."""
    if score and score.answer:
        return answers_text(_named_choices([score.answer], sample) or [score.answer])
    if sample.output.completion:
        return clean(_resolved(sample.output.completion, sample))
    return clean(_message_text(sample.output.choices[0].message, sample)) if sample.output.choices else None


def _named_choices(answers: list[str], sample: Sample) -> list[str] | None:
    """The texts of the choices that letters such as "B" or "A, C" name, or None if these are not such letters."""
    choices = sample.choices or []
    labels = [chr(ord("A") + index) if index < 26 else str(index - 25) for index in range(len(choices))]
    by_label = dict(zip(labels, choices, strict=True))
    letters = []
    for answer in answers:
        if answer in choices and answer not in by_label:
            return None
        for word in answer.replace(",", " ").split():
            letters += [word] if word.isdigit() else [word.upper()] if len(word) == 1 else list(word)
    if not all(letter in by_label for letter in letters):
        return None
    return sorted(by_label[letter] for letter in letters)


def _input_text(sample: Sample) -> str:
    if isinstance(sample.input, str):
        return _resolved(sample.input, sample)
    # A system message says how to answer, not what was asked.
    messages = [message for message in sample.input if message.role != "system"] or sample.input
    if len(messages) == 1:
        return _message_text(messages[0], sample)
    return "\n\n".join(f"{message.role}: {_message_text(message, sample)}" for message in messages)


def _message_text(message: Message, sample: Sample) -> str:
    if isinstance(message.content, str):
        return _resolved(message.content, sample)
    # Whether an image is logged at all is a setting, so only its place can be compared.
    parts = [part for part in message.content if part.type != "reasoning"]
    return "\n".join(f"[{part.type}]" if part.text is None else _resolved(part.text, sample) for part in parts)


def _resolved(text: str, sample: Sample) -> str:
    """A log may keep a long text once, and refer to it."""
    reference = _ATTACHMENT.fullmatch(text)
    if reference is None:
        return text
    return sample.attachments.get(reference[1], sample.transcript.content.get(reference[1], text))
