"""The seeded bootstrap of metrics that are no means. Clusters are drawn, and every run sees the same draws."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy.sparse import csr_array

from evalstore.scoring.stats.intervals import Interval
from evalstore.scoring.stats.paired import ROUNDING, Difference, Floats, Integers

RESAMPLES = 2000
_SEED = 20_260_101
_CELLS_AT_ONCE = 4_000_000


class Parts(Struct):
    """A run's rows for `sql/steps/pooled_scores.sql`, in which the null bucket is minus infinity."""

    clusters: Integers
    buckets: Floats
    values: Floats
    weights: Floats


def pooled(rule: str, parts: Parts, draws: Floats) -> Floats:
    """Computes the metric for each row of `draws`, which counts the draws of each cluster. NaN is undefined."""
    names, buckets = np.unique(parts.buckets, return_inverse=True)

    def totals(amounts: Floats) -> Floats:
        by_cluster = csr_array((amounts, (buckets, parts.clusters)), shape=(len(names), draws.shape[1]))
        return np.asarray(by_cluster @ draws.T)

    values, weights = totals(parts.values), totals(parts.weights)
    with np.errstate(invalid="ignore", divide="ignore"):
        if rule == "ratio":
            return np.asarray(np.where(weights > 0, values / weights, 0).sum(axis=0) / (weights > 0).sum(axis=0))
        best = np.abs(values).sum(axis=0) if rule == "gap" else values.cumsum(axis=0).max(axis=0)
        return np.asarray(best / weights.sum(axis=0))


def resample(rule: str, runs: Sequence[Parts], clusters: int) -> list[Floats]:
    """Computes each run's metric on the same resamples of the clusters."""
    generator = np.random.default_rng(_SEED)
    at_once = max(1, _CELLS_AT_ONCE // max(clusters, *(len(parts.values) for parts in runs)))
    results: list[list[Floats]] = [[] for _ in runs]
    for done in range(0, RESAMPLES, at_once):
        draws = np.array(
            [
                np.bincount(generator.integers(clusters, size=clusters), minlength=clusters)
                for _ in range(min(at_once, RESAMPLES - done))
            ],
            dtype=float,
        )
        for result, parts in zip(results, runs, strict=True):
            result.append(pooled(rule, parts, draws))
    return [np.concatenate(result) for result in results]


def spread_of(resampled: Floats) -> tuple[float, Interval] | None:
    """Gives the standard error and the percentile interval of resampled values."""
    defined = resampled[~np.isnan(resampled)]
    if len(defined) < 2:
        return None
    low, high = np.quantile(defined, [0.025, 0.975])
    return float(defined.std(ddof=1)), (float(low), float(high))


def bootstrap_test(difference: float, a: Floats | None, b: Floats | None) -> Difference:
    """Tests a difference on two runs' resampled values, which are None where there are too few clusters."""
    difference = 0.0 if abs(difference) <= ROUNDING else difference
    differences = np.empty(0) if a is None or b is None else b - a
    differences = differences[~np.isnan(differences)]
    differences[np.abs(differences) <= ROUNDING] = 0
    spread = spread_of(differences)
    if spread is None:
        return Difference(difference, None, None, None if difference else 1.0, "bootstrap", None, None)
    # The share of resamples on the rarer side of zero, doubled. The ones keep it above 0.
    rarer = min(int((differences <= 0).sum()), int((differences >= 0).sum()))
    return Difference(difference, *spread, min(1.0, 2 * (rarer + 1) / (len(differences) + 1)), "bootstrap", None, None)
