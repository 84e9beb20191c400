"""Tells logits from probabilities by their values, whatever their column is called."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from evalstore.errors import InputError, counted
from evalstore.tasks.runs import Evidence, Rule, RunContext

Numbers: TypeAlias = Sequence[list[float] | None]

_ROUNDING = 0.02
# Among this many rows, true logits would stray from 0 to 1.
_ENOUGH_ROWS = 10


class Shape(Evidence):
    """Counts the rows of a column by what their numbers could be."""

    rows: int = 0
    summing: int = 0  # none negative, and they add up to 1
    short: int = 0  # the same, but to less
    marks: int = 0  # a 1 and zeros, which may be either
    negative: int = 0
    whole: int = 0  # whole numbers or percentages

    @classmethod
    def of(cls, column: Numbers) -> Shape:
        shape = cls()
        for row in filter(None, column):
            if math.isnan(total := sum(row)):
                continue
            shape.rows += 1
            if min(row) < 0:
                shape.negative += 1
            elif total <= 1 + _ROUNDING:
                shape.summing += total >= 1 - _ROUNDING
                shape.short += total < 1 - _ROUNDING
                shape.marks += set(row) <= {0, 1}
            else:
                shape.whole += max(row) <= 1 or abs(total - 100) <= 100 * _ROUNDING or all(n % 1 == 0 for n in row)
        return shape


class ScaleEvidence(Evidence):
    logits: Shape
    probabilities: Shape

    @classmethod
    def of(cls, logits: Numbers, probabilities: Numbers) -> ScaleEvidence:
        return cls(Shape.of(logits), Shape.of(probabilities))

    def decide(self, run: RunContext) -> Rule:
        rule: Rule = {}
        named = self.logits
        if named.marks < named.rows == named.summing + named.short * (named.rows >= _ENOUGH_ROWS):
            rule["logits_are_probabilities"] = True
        named = self.probabilities
        if named.negative and named.summing == named.marks == 0:
            return rule | {"probabilities_are_logits": True}
        if doubtful := named.rows - named.summing - named.short - named.whole:
            raise InputError(
                f"{run.source}: the probabilities of {counted(doubtful, 'row')} are negative or above 1. If they are "
                "logits, give --map logits=COLUMN."
            )
        if unscaled := named.rows - named.summing:
            run.warn(
                f"{run.source}: the probabilities of {counted(unscaled, 'row')} do not add up to 1, and were scaled."
            )
        return rule


def as_logits(logits: Numbers, probabilities: Numbers, rule: Rule) -> list[list[float] | None]:
    """Gives each row's logits, or else the logarithms of its probabilities."""
    if rule.get("logits_are_probabilities"):
        logits = list(map(_logarithms, logits))
    if not any(probabilities):
        return list(logits)
    if not rule.get("probabilities_are_logits"):
        probabilities = list(map(_logarithms, probabilities))
    return [other if own is None else own for own, other in zip(logits, probabilities, strict=True)]


def _logarithms(row: list[float] | None) -> list[float] | None:
    return row and [math.log(p) if p > 0 else -math.inf if p == 0 else math.nan for p in row]
