"""Simulates the false alarms and power of `changes`, and the coverage of intervals over seeds and over suites.

python benchmarks/history.py [TRIALS]
"""

import sys

import numpy as np

from evalstore.scoring.stats import groups, intervals, paired, shifts

TRIALS = int(sys.argv[1]) if sys.argv[1:] else 100
ITEMS = 1000
draw = np.random.default_rng(0)
EACH = np.arange(ITEMS)
# All the items, 10 subjects and 100 topics.
FAMILIES = [np.zeros(ITEMS, dtype=int), EACH % 10, EACH // 10]


def history(runs, *, steadiness=4.0, run_noise=0.0, slice_noise=0.0, broken=None):
    """Right and wrong answers near 70%. `broken` is the share of subject 0 that is wrong in each run."""
    ease = steadiness * (draw.normal(size=ITEMS) + 0.6) + run_noise * draw.normal(size=(runs, 1))
    ease = ease + slice_noise * draw.normal(size=(runs, 10))[:, EACH % 10]
    right = draw.logistic(size=(runs, ITEMS)) < ease
    if broken is not None:
        right &= ~((EACH % 10 == 0) & (draw.random(ITEMS) < broken[:, None]))
    return right.astype(float)


def false_alarms():
    print("| Unchanged history | Any row |\n|---|---|")
    for name, runs, traits in (
        ("4 runs", 4, {}),
        ("8 runs", 8, {}),
        ("40 runs", 40, {}),
        ("40 runs, answers that often flip", 40, {"steadiness": 1}),
        ("40 runs, answers that seldom flip", 40, {"steadiness": 100}),
        ("8 runs, good and bad nights", 8, {"run_noise": 1}),
        ("40 runs, good and bad nights", 40, {"run_noise": 1}),
        ("40 runs, good and bad nights for each subject", 40, {"slice_noise": 2}),
    ):
        alarms = sum(bool(shifts.find(history(runs, **traits), EACH, FAMILIES)) for _ in range(TRIALS))
        print(f"| {name} | {alarms / TRIALS:.1%} |", flush=True)


def power():
    print("\n| A subject of 100 items, in 40 runs | Found | At the very run | As a drift |\n|---|---|---|---|")
    nights = np.arange(40)
    for name, first, broken in (
        ("Falls 18 points at run 21", 20, 0.25 * (nights >= 20)),
        ("Falls 11 points at run 21", 20, 0.15 * (nights >= 20)),
        ("Falls 28 points at the last run", 39, 0.4 * (nights >= 39)),
        ("Falls 28 points for 3 runs", 20, 0.4 * (abs(nights - 21) < 2)),
        ("Slides 28 points over 30 runs", 6, 0.4 * np.clip((nights - 5) / 30, 0, 1)),
    ):
        found = [shifts.find(history(40, broken=broken), EACH, FAMILIES) for _ in range(TRIALS // 2)]
        own = [[shift for shift in each if (shift.family, shift.slice) == (1, 0)] for each in found]
        tests = (lambda _: True, lambda shift, at=first: shift.before[1] == at, lambda shift: shift.is_drift)
        print(f"| {name} |", *(f"{np.mean([any(map(test, each)) for each in own]):.0%} |" for test in tests))


def seeds():
    print("\n| Seeds | Spread of seeds | Covered | By the interval over items alone |\n|---|---|---|---|")
    for runs in (2, 3, 5, 10):
        for spread in (0, 0.02, 0.05):
            held = np.zeros(2)
            for _ in range(10 * TRIALS):
                chances = draw.uniform(0.2, 0.8, ITEMS) + spread * draw.normal(size=(runs, 1))
                right = (draw.random((runs, ITEMS)) < chances).astype(float)
                mean, error = right.mean(), right.mean(axis=0).std(ddof=1) / ITEMS**0.5
                alone = intervals.t_interval(mean, error, ITEMS - 1)
                both = groups.with_seeds(mean, alone, right.mean(axis=1).std(ddof=1), runs)
                held += [low <= 0.5 <= high for low, high in (both, alone)]
            print(f"| {runs} | {100 * spread:.0f} points |", *(f"{each / 10 / TRIALS:.1%} |" for each in held))


def suites():
    print("\n| Sizes of a suite's datasets | Macro difference covered |\n|---|---|")
    for sizes in ((10, 10), (10, 1000), (30, 100, 300), (100,) * 5):
        held = 0
        for _ in range(20 * TRIALS):
            moves = [draw.choice((-1.0, 0, 1), size, p=(0.08, 0.9, 0.02)) for size in sizes]
            tests = [paired.paired_test(1.0 * (m < 0), 1.0 * (m > 0), np.arange(len(m)), (0, 1)) for m in moves]
            low, high = groups.average_difference(tests, [1 / len(sizes)] * len(sizes), 1).interval
            held += low <= -0.06 <= high
        print(f"| {', '.join(map(str, sizes))} | {held / 20 / TRIALS:.1%} |")


if __name__ == "__main__":
    false_alarms()
    power()
    seeds()
    suites()
