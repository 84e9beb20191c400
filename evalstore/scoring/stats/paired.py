"""Paired tests of one run against another."""

from __future__ import annotations

from collections.abc import Sequence
from math import sqrt
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.special import bdtr, stdtr

from evalstore.scoring.stats.intervals import Interval, Z, cut, standard_error, t_interval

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


def paired_test(a: Floats, b: Floats, clusters: Integers, width: float) -> Difference:
    """Tests paired item scores. `clusters` counts from 0 without gaps; `width` is that of the metric's range."""
    differences = b - a
    differences[np.abs(differences) <= ROUNDING] = 0
    n, groups = len(differences), int(clusters.max()) + 1
    mean = float(differences.mean())
    if abs(mean) <= ROUNDING * float(np.abs(differences).mean()):
        mean = 0.0  # gains and losses that cancel
    higher, lower = int((differences > 0).sum()), int((differences < 0).sum())
    distances = differences - mean if groups == n else np.bincount(clusters, differences - mean)
    stderr = standard_error(float((distances * distances).sum()), n, groups)
    interval, p_value = None, None
    if groups == n and _is_binary(a) and _is_binary(b):
        test, p_value = "mcnemar", mcnemar(higher, lower)
        interval = None if stderr is None else bonett_price(higher, lower, n)
    else:
        test = "paired_t" if groups == n else "clustered_t"
        if stderr is not None:
            interval = t_interval(mean, stderr, groups - 1)
            p_value = 2 * float(stdtr(groups - 1, -abs(mean) / stderr)) if stderr else float(mean == 0)
    if not higher and not lower:
        p_value = 1.0
    return Difference(mean, stderr, interval and cut(interval, (-width, width)), p_value, test, higher, lower)


def _is_binary(scores: Floats) -> bool:
    return bool(((scores == 0) | (scores == 1)).all())


def mcnemar(higher: int, lower: int) -> float:
    """Gives the two-sided p-value of McNemar's exact test."""
    return min(1.0, 2 * float(bdtr(min(higher, lower), higher + lower, 0.5))) if higher != lower else 1.0


def bonett_price(higher: int, lower: int, n: int) -> Interval:
    """Gives Bonett and Price's interval for a difference of paired proportions."""
    up, down = (higher + 1) / (n + 2), (lower + 1) / (n + 2)
    half = Z * sqrt((up + down - (up - down) ** 2) / (n + 2))
    return up - down - half, up - down + half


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
