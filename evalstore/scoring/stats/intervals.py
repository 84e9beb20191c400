"""The standard error and the 95% interval of a mean."""

from __future__ import annotations

from functools import cache
from math import sqrt

Z = 1.959963984540054  # the normal distribution's 97.5th percentile
Interval = tuple[float, float]


@cache
def t_quantile(degrees: float) -> float:
    """Gives Student's 97.5th percentile. SciPy is slow to import, so only small samples use it."""
    if degrees >= 500:
        # Fisher's expansion in powers of 1 / degrees, whose next term is below 1e-13 here.
        terms = (
            (Z**3 + Z) / 4,
            (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
            (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
            (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
        )
        return Z + sum(term / degrees**power for power, term in enumerate(terms, 1))
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))


def standard_error(spread: float, n: int, clusters: int) -> float | None:
    """Gives a mean's standard error. `spread` adds (T - m * mean)^2 over clusters with total T and size m."""
    return sqrt(clusters / (clusters - 1) * max(spread, 0)) / n if clusters > 1 else None


def wilson(mean: float, n: int) -> Interval:
    """Gives Wilson's score interval for a proportion."""
    centre = mean + Z * Z / (2 * n)
    half = Z * sqrt(mean * (1 - mean) / n + Z * Z / (4 * n * n))
    scale = 1 + Z * Z / n
    return (0.0 if mean == 0 else (centre - half) / scale), (1.0 if mean == 1 else (centre + half) / scale)


def t_interval(mean: float, stderr: float, degrees: float) -> Interval:
    """Gives Student's interval around a mean."""
    half = t_quantile(degrees) * stderr if stderr else 0
    return mean - half, mean + half


def cut(interval: Interval, bounds: Interval) -> Interval:
    """Narrows an interval to the bounds."""
    return float(max(interval[0], bounds[0])), float(min(interval[1], bounds[1]))


def mean_interval(mean: float, stderr: float, n: int, clusters: int, is_binary: bool, bounds: Interval) -> Interval:
    """Gives Wilson's interval for independent scores of 0 or 1, and else Student's, within the bounds."""
    return cut(wilson(mean, n) if is_binary and clusters == n else t_interval(mean, stderr, clusters - 1), bounds)
