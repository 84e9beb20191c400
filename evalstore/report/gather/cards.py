"""An item, its label and a run's answer, as plain texts of bounded length for the page's script to lay out."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct

from evalstore.db import stored_truth
from evalstore.report.wording import NO_ANSWER, clip, name
from evalstore.scoring.answers import Sample
from evalstore.scoring.selection import Selection
from evalstore.tasks.base import ItemTruth
from evalstore.tasks.choice import letter

LINES = 10
_AROUND_AN_ANSWER = 90
_UNUSABLE = {"invalid": "(invalid prediction)", "error": "(error)"}


class Line(Struct, omit_defaults=True):
    text: str
    key: str = ""  # an option's letter
    target: str = ""  # the id of the target whose text this is
    accepted: bool | None = None
    heading: str = ""  # of the group that this line begins


class Side(Struct, omit_defaults=True):
    """The truth, or one run's answer."""

    lines: list[Line]
    passage: tuple[str, str, str] | None = None  # the context before the answer, at it and after it
    note: str = ""
    score: str = ""


class Card(Struct, omit_defaults=True):
    item: str
    question: str
    truth: Side
    answers: dict[int, Side]  # by the run's place among those on offer
    context: str = ""
    options: list[Line] = []


class Cards:
    def __init__(self, selection: Selection) -> None:
        self._task, self._min_grade = selection.version.dataset.task, selection.version.settings.min_grade
        self._texts = {
            target.id: target.text for target in stored_truth.targets_of(selection.session, selection.version)
        }

    def card(self, item_truth: ItemTruth) -> Card:
        item = item_truth.item
        options = [Line(clip(text, 300), letter(index)) for index, text in enumerate((item.options or ())[:26])]
        # A long question is cut in the middle, because it ends with what is asked.
        question, context = name(item.question or "", 1500), clip(item.context or "", 1500)
        return Card(clip(item.id), question, self._truth(item_truth), {}, context, options)

    def answer(self, item_truth: ItemTruth, samples: Sequence[Sample]) -> Side:
        if not samples:
            return Side([Line(NO_ANSWER if self._task == "matching" else "(missing)")])
        side = self._sample(item_truth, samples[0])
        if len(samples) > 1:
            side.note = f"The first of {len(samples):,} samples. {side.note}".strip()
        return side

    def _truth(self, item_truth: ItemTruth) -> Side:
        item = item_truth.item
        if item.answers:
            gold = item.answers[0]
            span = None if gold.start is None or gold.end is None else (gold.start, gold.end)
            return _in_context(list(dict.fromkeys(each.text for each in item.answers)), span, item.context)
        if item.choice is not None:
            return Side([_option(item_truth, letter(item.choice))])
        if self._task == "ranking":
            relevant = self._relevant(item_truth)
            return _listed([Line(clip(doc)) for doc in relevant]) if relevant else Side([Line("(nothing relevant)")])
        if item_truth.accepted:
            return self._groups(item_truth)
        return Side([Line(clip(item.target or "(not logged)", 400) if self._task == "scores" else NO_ANSWER)])

    def _sample(self, item_truth: ItemTruth, sample: Sample) -> Side:
        if sample.status in _UNUSABLE:
            return Side([Line(_UNUSABLE[sample.status])], note=clip(sample.raw or "", 300))
        if not sample.answers:
            return Side([Line(clip(sample.raw or ("(not logged)" if self._task == "scores" else NO_ANSWER), 400))])
        if self._task == "qa":
            side = _in_context(sample.answers, sample.span, item_truth.item.context)
            if not sample.answers[0] and sample.raw:
                side.note = f"Its no-answer threshold withheld “{clip(sample.raw)}”."
            return side
        if self._task == "choice":
            return _listed([_option(item_truth, key) for key in sample.answers])
        if self._task == "ranking":
            relevant = set(self._relevant(item_truth))
            return _listed([Line(clip(doc), accepted=doc in relevant) for doc in sample.answers])
        if self._task == "matching":
            accepted = {target.target for target in item_truth.accepted}
            return _listed([self._target(target, target in accepted) for target in sorted(sample.answers)])
        return Side([Line(clip(sample.answers[0], 400) or NO_ANSWER)])

    def _relevant(self, item_truth: ItemTruth) -> list[str]:
        grades, least = item_truth.item.grades or {}, 1 if self._min_grade is None else self._min_grade
        return sorted((doc for doc in grades if grades[doc] >= least), key=lambda doc: -grades[doc])

    def _groups(self, item_truth: ItemTruth) -> Side:
        ties = [list(tie) for _, tie in groupby(item_truth.accepted, lambda target: target.tie_number)]
        lines = []
        for number, tie in enumerate(ties, 1):
            members = [self._target(target.target) for target in tie]
            piece = [f"piece {number} of {len(ties)}"] if len(ties) > 1 else []
            members[0].heading = ", ".join(piece + [f"tie of {len(tie)}"] * (len(tie) > 1))
            lines += members
        side = _listed(lines)
        if len(item_truth.copies) > 1:
            side.note = f"{side.note} The query has {len(item_truth.copies):,} copies, which are scored once.".strip()
        return side

    def _target(self, target: str, accepted: bool | None = None) -> Line:
        text = self._texts.get(target)
        return Line(clip(text or target, 240), target=name(target, 36) if text else "", accepted=accepted)


def _listed(lines: list[Line]) -> Side:
    return Side(lines[:LINES], note=f"And {len(lines) - LINES:,} more." if len(lines) > LINES else "")


def _option(item_truth: ItemTruth, key: str) -> Line:
    texts = {letter(index): text for index, text in enumerate(item_truth.item.options or ())}
    return Line(clip(texts[key], 300), key) if key in texts else Line(clip(key))


def _in_context(answers: Sequence[str], span: tuple[int, int] | None, context: str | None) -> Side:
    """Marks the first answer: at its offsets, or else where its text first occurs."""
    side, first = _listed([Line(clip(text, 300) or NO_ANSWER) for text in answers]), answers[0]
    if not context or not first:
        return side
    if span is None or not 0 <= span[0] < span[1] <= len(context):
        places = context.count(first)
        if places != 1:
            remark = f"No offsets: the first of {places:,} places is marked." if places else "Not in the context."
            side.note = f"{side.note} {remark}".strip()
        if not places:
            return side
        span = context.index(first), context.index(first) + len(first)
    start, end = span
    before, after = context[max(0, start - _AROUND_AN_ANSWER) : start], context[end : end + _AROUND_AN_ANSWER]
    if start > len(before):
        before = "…" + (before.partition(" ")[2] or before)
    if end + len(after) < len(context):
        after = (after.rpartition(" ")[0] or after) + "…"
    side.passage = clip(before), clip(context[start:end], 300), clip(after)
    return side
