"""The standard error and the 95% interval of a mean."""

from __future__ import annotations

import sys
from functools import cache
from importlib import import_module
from math import sqrt
from threading import Thread

Z = 1.959963984540054  # the normal distribution's 97.5th percentile
Interval = tuple[float, float]


def import_scipy_meanwhile() -> None:
    """The import takes as long as scoring a small run, and the database does not hold Python's lock."""
    if "scipy.special" not in sys.modules:
        Thread(target=import_module, args=["scipy.special"]).start()


@cache
def t_quantile(degrees: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))


def standard_error(spread: float, n: int, clusters: int) -> float | None:
    """`spread` adds (T - m * mean)^2 over the clusters. With clusters of one item this is s / sqrt(n)."""
    return sqrt(clusters / (clusters - 1) * max(spread, 0)) / n if clusters > 1 else None


def wilson(mean: float, n: int) -> Interval:
    centre = mean + Z * Z / (2 * n)
    half = Z * sqrt(mean * (1 - mean) / n + Z * Z / (4 * n * n))
    scale = 1 + Z * Z / n
    return (0.0 if mean == 0 else (centre - half) / scale), (1.0 if mean == 1 else (centre + half) / scale)


def t_interval(mean: float, stderr: float, degrees: float) -> Interval:
    half = t_quantile(degrees) * stderr if stderr else 0
    return mean - half, mean + half


def cut(interval: Interval, bounds: Interval) -> Interval:
    return float(max(interval[0], bounds[0])), float(min(interval[1], bounds[1]))


def mean_interval(mean: float, stderr: float, n: int, clusters: int, is_binary: bool, bounds: Interval) -> Interval:
    return cut(wilson(mean, n) if is_binary and clusters == n else t_interval(mean, stderr, clusters - 1), bounds)
