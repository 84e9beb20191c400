"""Paired tests of one run against another."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.special import betainc, stdtr, stdtrit

from evalstore.scoring.stats.intervals import (
    NARROW,
    Interval,
    Z,
    cut,
    hull,
    is_thin,
    standard_error,
    t_interval,
    t_quantile,
)

Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.intp]

# Scores this close differ only by the order in which they were added up.
ROUNDING = 1e-12

# The normal quantiles for 5% two-sided and for 80% power, added.
DETECTABLE_ERRORS = 2.80


class Difference(Struct, frozen=True):
    """The result of testing run B against run A. The difference is B's value minus A's."""

    difference: float
    stderr: float | None
    interval: Interval | None
    p_value: float | None
    test: str
    higher: int | None  # items on which B scores higher
    lower: int | None
    clusters: float  # how many of equal size would give as much evidence


def paired_test(a: Floats, b: Floats, clusters: Integers, bounds: Interval) -> Difference:
    """Tests paired item scores, whose `clusters` count from 0 without gaps. `bounds` is the metric's range."""
    differences = b - a
    differences[np.abs(differences) <= ROUNDING] = 0
    n, sizes = len(differences), np.bincount(clusters)
    groups, effective = len(sizes), n * n / float(sizes @ sizes)
    mean = float(differences.mean())
    if abs(mean) <= ROUNDING * float(np.abs(differences).mean()):
        mean = 0.0  # gains and losses that cancel
    higher, lower = int((differences > 0).sum()), int((differences < 0).sum())
    totals = np.bincount(clusters, differences).astype(float)
    distances = totals - sizes * mean
    stderr = standard_error(float(distances @ distances), n, groups)
    interval, p_value, is_binary = None, None, _is_binary(a) and _is_binary(b)
    width = bounds[1] - bounds[0]
    if groups == n and is_binary:
        test, p_value = "mcnemar", sign_test(higher, lower)
        interval = None if stderr is None else bonett_price(higher, lower, n)
    else:
        test = "paired_t" if groups == n else "clustered_t"
        if stderr is not None:
            interval = t_interval(mean, stderr, groups - 1)
            p_value = 2 * float(stdtr(groups - 1, -abs(mean) / stderr)) if stderr else float(mean == 0)
            swing = 1 if is_binary else _swing(a, b, width)
            if is_thin(stderr, effective, swing):
                interval = hull(interval, with_unseen_swings(mean, stderr, effective, swing))
                p_value = max(p_value, weighted_sign_test(totals))
    if not higher and not lower:
        p_value = 1.0
    interval = interval and cut(interval, (-width, width))
    return Difference(mean, stderr, interval, p_value, test, higher, lower, effective)


def _swing(a: Floats, b: Floats, width: float) -> float:
    """Says how far an unseen item's two scores may differ: across the range, or if that is wide, the seen scores."""
    lowest, highest = float(min(a.min(), b.min())), float(max(a.max(), b.max()))
    return width if width <= NARROW else highest - lowest or abs(highest)


def _is_binary(scores: Floats) -> bool:
    return bool(((scores == 0) | (scores == 1)).all())


def sign_test(higher: float, lower: float) -> float:
    """Gives the two-sided p-value of the sign test, which on scores of 0 and 1 is McNemar's exact test."""
    if higher == lower:
        return 1.0
    return min(1.0, 2 * float(betainc(max(higher, lower), min(higher, lower) + 1, 0.5)))


def weighted_sign_test(totals: Floats) -> float:
    """Tests the signs of the clusters' total differences, counted in the unit that gives their sum its variance."""
    if not (size := float(np.abs(totals).sum())):
        return 1.0
    unit = float(totals @ totals) / size
    return sign_test(float(totals[totals > 0].sum()) / unit, -float(totals[totals < 0].sum()) / unit)


def bonett_price(higher: int, lower: int, n: int) -> Interval:
    """Gives Bonett and Price's interval for a difference of paired proportions."""
    up, down = (higher + 1) / (n + 2), (lower + 1) / (n + 2)
    half = Z * sqrt((up + down - (up - down) ** 2) / (n + 2))
    return up - down - half, up - down + half


def with_unseen_swings(mean: float, stderr: float, clusters: float, swing: float) -> Interval:
    """Extends Bonett and Price's interval to any scores: one more cluster gains a whole swing, and one loses it."""
    centre = mean * clusters / (clusters + 2)
    squares = stderr * stderr * clusters * (clusters - 1) + clusters * mean * mean + 2 * swing * swing
    half = Z * sqrt(max(squares - (clusters + 2) * centre * centre, 0)) / (clusters + 2)
    return centre - half, centre + half


def bonferroni(test: Difference, tests: int) -> Interval | None:
    """Widens an interval so that this many such intervals all hold 95 times in 100."""
    if test.interval is None or tests == 1:
        return test.interval
    degrees = max(1, test.clusters - 1)
    stretch = float(stdtrit(degrees, 1 - 0.025 / tests)) / t_quantile(degrees)
    low, high = hull(test.interval, (test.difference, test.difference))
    return test.difference - stretch * (test.difference - low), test.difference + stretch * (high - test.difference)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusts p-values so that the chance of any false finding stays at the level."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values, dtype=float)[order] * np.arange(len(order), 0, -1)
    return _in_given_order(np.maximum.accumulate(scaled), order)


def benjamini_hochberg(p_values: Sequence[float]) -> list[float]:
    """Adjusts p-values so that the expected share of false findings stays at the level."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values, dtype=float)[order] * len(order) / np.arange(1, len(order) + 1)
    return _in_given_order(np.minimum.accumulate(scaled[::-1])[::-1], order)


def _in_given_order(adjusted: Floats, order: Integers) -> list[float]:
    return [min(1.0, float(value)) for value in adjusted[np.argsort(order)]]
