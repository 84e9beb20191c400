"""Statistics over groups: a suite's datasets, a tag's slices, and runs that differ only in their seed."""

from __future__ import annotations

from collections.abc import Sequence
from math import fsum, hypot, sqrt

import numpy as np
from scipy.special import chdtrc, ndtr, stdtr

from evalstore.scoring.stats.intervals import Interval, Z, cut, hull, is_thin, t_interval, t_quantile
from evalstore.scoring.stats.paired import ROUNDING, Difference, Floats, Integers, with_unseen_swings

_SHUFFLES = 1999
_MOST_SHUFFLED = 5000


def average_difference(tests: Sequence[Difference], weights: Sequence[float], swing: float) -> Difference:
    """Tests a weighted mean of independent differences. `swing` is the width of the scores' range, or 0 if unknown."""
    weighted = list(zip(weights, tests, strict=True))
    mean = fsum(weight * test.difference for weight, test in weighted)
    mean *= abs(mean) > ROUNDING
    has_counts = all(test.higher is not None for test in tests)
    higher = sum(test.higher or 0 for test in tests) if has_counts else None
    lower = sum(test.lower or 0 for test in tests) if has_counts else None
    clusters = 1 / sum(weight**2 / test.clusters for weight, test in weighted)
    if any(test.stderr is None for test in tests):
        return Difference(mean, None, None, None, "stratified_t", higher, lower, clusters)
    variances = [(weight * (test.stderr or 0)) ** 2 for weight, test in weighted]
    stderr = sqrt(sum(variances))
    # Welch and Satterthwaite's degrees of freedom.
    unsteadiness = sum(v**2 / max(test.clusters - 1, 1) for v, test in zip(variances, tests, strict=True))
    degrees = stderr**4 / unsteadiness if unsteadiness else 1
    interval = t_interval(mean, stderr, degrees)
    p_value = 2 * float(stdtr(degrees, -abs(mean) / stderr)) if stderr else float(mean == 0)
    if swing and is_thin(stderr, clusters, swing):
        low, high = with_unseen_swings(mean, stderr, clusters, swing)
        interval = cut(hull(interval, (low, high)), (-swing, swing))
        p_value = max(p_value, 2 * float(ndtr(-Z * abs(high + low) / (high - low))))
    return Difference(mean, stderr, interval, p_value, "stratified_t", higher, lower, clusters)


def slices_differ(values: Floats, slices: Integers) -> float:
    """Gives the p-value of no difference between slices, by shuffling the values among them. Slices count from 0."""
    distances, sizes = values - values.mean(), np.bincount(slices)
    if np.abs(distances).max() <= ROUNDING:
        return 1.0

    def between(some: Floats) -> float:
        return float((np.bincount(slices, some) ** 2 / sizes).sum())

    seen, variance = between(distances), float(distances.var(ddof=1))
    if len(values) > _MOST_SHUFFLED and sizes.min() * variance > 5 * np.ptp(values) ** 2:
        return float(chdtrc(len(sizes) - 1, seen / variance))
    draw, shuffles = np.random.default_rng(0), _SHUFFLES if len(values) <= 10 * _MOST_SHUFFLED else 199
    as_large = sum(between(draw.permutation(distances)) >= seen * (1 - 1e-9) for _ in range(shuffles))
    return (as_large + 1) / (shuffles + 1)


def with_seeds(mean: float, over_items: Interval, stddev: float, runs: int) -> Interval:
    """Widens an interval over items by Student's over the runs, adding the two distances as squares (Banerjee)."""
    half = t_quantile(runs - 1) * stddev / sqrt(runs)
    return mean - hypot(mean - over_items[0], half), mean + hypot(over_items[1] - mean, half)
