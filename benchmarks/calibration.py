"""Simulates evaluations whose true values are known, and counts how often evalstore's statistics are right.

Run it as `python benchmarks/calibration.py [TRIALS]`. It is seeded, and prints the tables of docs/statistics.md.
"""

import sys
from collections.abc import Callable
from itertools import combinations

import numpy as np

from evalstore.scoring.stats import bootstrap, intervals
from evalstore.scoring.stats.paired import DETECTABLE_ERRORS, Difference, Floats, Integers, holm, paired_test

LEVEL = 0.05
PASSAGES, QUESTIONS = 100, 10
BY_PASSAGE = np.arange(PASSAGES * QUESTIONS) // QUESTIONS
rng = np.random.default_rng(1)


def right_or_wrong(chances: Floats) -> Floats:
    return (rng.random(len(chances)) < chances).astype(float)


def like_f1(n: int, right: float) -> Floats:
    """1 with that chance, and otherwise 0 or a uniform score alike. The mean is (3 * right + 1) / 4."""
    return np.maximum(right_or_wrong(np.full(n, right)), rng.random(n) * (rng.random(n) < 0.5))


def on_passages() -> Floats:
    """A model with 70% accuracy that is good at some passages and bad at others."""
    return right_or_wrong(rng.beta(2.8, 1.2, PASSAGES)[BY_PASSAGE])


def rivals(n: int, gain: float = 0, models: int = 2) -> list[Floats]:
    """Models that find the same items hard. The last is better by `gain`."""
    ease = rng.beta(1.5, 0.5, n) * (1 - gain)
    return [right_or_wrong(ease + gain * (model == models - 1)) for model in range(models)]


def covers(scores: Floats, true: float, clusters: Integers | None = None) -> bool:
    n, mean = len(scores), float(scores.mean())
    totals = scores - mean if clusters is None else np.bincount(clusters, scores - mean)
    stderr = intervals.standard_error(float(totals @ totals), n, len(totals)) or 0
    low, high = intervals.mean_interval(mean, stderr, n, len(totals), bool(np.isin(scores, (0, 1)).all()), (0, 1))
    return low <= true <= high


def paired(a: Floats, b: Floats, clusters: Integers | None = None) -> Difference:
    return paired_test(a, b, np.arange(len(a)) if clusters is None else clusters, 1)


def holds(test: Difference, true: float) -> bool:
    return test.interval is not None and test.interval[0] <= true <= test.interval[1]


def differs(test: Difference) -> bool:
    return test.p_value is not None and test.p_value < LEVEL


def equal_precisions(n: int) -> Difference:
    """Two matchers that each answer four queries in five."""
    parts = []
    for right in rivals(n):
        answered = right_or_wrong(np.full(n, 0.8))
        parts.append(bootstrap.Parts(np.arange(n), np.zeros(n), right * answered, answered))
    a, b = (float(each.values.sum() / each.weights.sum()) for each in parts)
    return bootstrap.bootstrap_test(b - a, *bootstrap.resample("ratio", parts, n))


def any_rank_apart(models: int, n: int) -> bool:
    return min(holm([paired(a, b).p_value or 0 for a, b in combinations(rivals(n, models=models), 2)])) < LEVEL


def finds_the_detectable_difference(n: int) -> bool:
    # With a gain of about this size, the variance of the difference between two `rivals` on an item is 0.272.
    return differs(paired(*rivals(n, DETECTABLE_ERRORS * (0.272 / n) ** 0.5)))


Experiments = dict[str, Callable[[], bool]]
COVERAGE: Experiments = {
    "Wilson, 50 items at 90%": lambda: covers(right_or_wrong(np.full(50, 0.9)), 0.9),
    "Wilson, 1,000 items at 70%": lambda: covers(right_or_wrong(np.full(1000, 0.7)), 0.7),
    "t, 30 F1-like scores": lambda: covers(like_f1(30, 0.6), 0.7),
    "t, 500 F1-like scores": lambda: covers(like_f1(500, 0.6), 0.7),
    "Clustered t, 100 passages of 10": lambda: covers(on_passages(), 0.7, BY_PASSAGE),
    "Clustered t, 10 passages of 10": lambda: covers(on_passages()[:100], 0.7, BY_PASSAGE[:100]),
    "The 100 passages, clusters ignored": lambda: covers(on_passages(), 0.7),
    "Bonett-Price, 50 items": lambda: holds(paired(*rivals(50, 0.05)), 0.05),
    "Bonett-Price, 1,000 items": lambda: holds(paired(*rivals(1000, 0.05)), 0.05),
    "Paired t, 500 F1-like scores": lambda: holds(paired(like_f1(500, 0.6), like_f1(500, 0.7)), 0.075),
}
FALSE_ALARMS: Experiments = {
    "McNemar, 50 items": lambda: differs(paired(*rivals(50))),
    "McNemar, 1,000 items": lambda: differs(paired(*rivals(1000))),
    "Paired t, 500 F1-like scores": lambda: differs(paired(like_f1(500, 0.6), like_f1(500, 0.6))),
    "Clustered t, 100 passages of 10": lambda: differs(paired(on_passages(), on_passages(), BY_PASSAGE)),
    "The 100 passages, clusters ignored": lambda: differs(paired(on_passages(), on_passages())),
    "Holm, any pair of 6 runs, 1,000 items": lambda: any_rank_apart(6, 1000),
}
POWER: Experiments = {"McNemar, 1,000 items": lambda: finds_the_detectable_difference(1000)}
BOOTSTRAP: Experiments = {"Precision, 300 queries": lambda: differs(equal_precisions(300))}


def print_table(heading: str, experiments: Experiments, trials: int) -> None:
    print(f"| {heading} | Of {trials:,} trials |\n|---|---|")
    for name, experiment in experiments.items():
        print(f"| {name} | {sum(experiment() for _ in range(trials)) / trials:.1%} |")
    print()


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    print_table("The interval holds the true value", COVERAGE, count)
    print_table("Equal models are called different", FALSE_ALARMS, count)
    print_table("A difference of `detectable` is found", POWER, count)
    print_table("The bootstrap calls equal models different", BOOTSTRAP, max(1, count // 10))
