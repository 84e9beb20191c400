"""From the scores of samples to a run's figures."""

from collections import defaultdict
from dataclasses import dataclass
from math import comb, fsum
from statistics import fmean, multimode


@dataclass
class Expected:
    value: float | None
    n: int | None  # None where the definition does not say
    answered: int | None = None
    sum: float | None = None
    items: dict[str, float] | None = None  # only of a mean


class AllOf(int):
    """The K of pass^K."""


def split(metric):
    if "^" in metric:
        return "pass", AllOf(metric.partition("^")[2])
    stem, _, cutoff = metric.lower().partition("@")
    return stem, int(cutoff) if cutoff else None


def within(row, where):
    return all(row.get("tags", {}).get(name) == value for name, value in (where or {}).items())


def by_sample(predictions, key="id"):
    """{item: {sample: rows}}"""
    grouped = defaultdict(lambda: defaultdict(list))
    for row in predictions:
        grouped[row[key]][row.get("sample", 0)].append(row)
    return {item: dict(samples) for item, samples in grouped.items()}


def mean(samples, answered):
    """`samples` holds each item's list of scores, which is empty for a missing item."""
    items = {item: fmean(scores) if scores else 0.0 for item, scores in samples.items()}
    if not items:
        return Expected(None, 0)
    total = fsum(items.values())
    return Expected(total / len(items), len(items), len(answered & items.keys()), total, items)


def pass_at(k, samples, answered):
    if any(0 < len(scores) < k for scores in samples.values()):
        return Expected(None, len(samples))

    def chance(right, count):
        return comb(right, k) / comb(count, k) if isinstance(k, AllOf) else 1 - comb(count - right, k) / comb(count, k)

    chances = {item: [chance(scores.count(1), len(scores))] if scores else [] for item, scores in samples.items()}
    return mean(chances, answered)


def majority(votes, answered):
    """`votes` holds, for each item, the answer and the score of each usable sample."""
    credit = {}
    for item, cast in votes.items():
        winners = multimode(answer for answer, _ in cast)
        credit[item] = [fmean(score for answer, score in cast if answer == winner) for winner in winners]
    return mean(credit, answered)
