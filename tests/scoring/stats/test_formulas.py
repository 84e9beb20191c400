"""The formulas on their own, over ranges that no store of a test's size reaches."""

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from evalstore.scoring.stats import intervals, paired
from oracles.agreement import close


def test_t_quantiles():
    degrees = [1, 1.5, 2, 30, 499, 500, 501, 2066, 10**7]
    assert [intervals.t_quantile(d) for d in degrees] == pytest.approx(stats.t.ppf(0.975, degrees), abs=1e-11)


@pytest.mark.parametrize("n", [2, 7, 1273, 10**7])
def test_wilson(n):
    for right in (0, 1, n // 3, n - 1, n):
        assert intervals.wilson(right / n, n) == close(proportion_confint(right, n, method="wilson"))


@pytest.mark.parametrize(("up", "down"), [(0, 1), (0, 6), (5, 5), (5, 6), (53, 36), (200_000, 201_500), (900, 100)])
def test_mcnemar(up, down):
    assert paired.mcnemar(up, down) == pytest.approx(stats.binomtest(up, up + down).pvalue, rel=1e-7, abs=0)


@pytest.mark.parametrize(("ours", "method"), [(paired.holm, "holm"), (paired.benjamini_hochberg, "fdr_bh")])
def test_corrections(ours, method):
    rng = np.random.default_rng(1)
    assert ours([]) == []
    for size in (1, 2, 5, 40):
        p_values = rng.choice([0, 0.01, 0.01, 0.04, 1, *rng.random(5) ** 3], size)
        assert ours(list(p_values)) == close(list(multipletests(p_values, method=method)[1]))


def test_gains_and_losses_that_cancel_are_no_difference():
    # In floating point 2/3 − 1/3 is not 1 − 2/3, and the same remainder in every cluster has no spread.
    a, b = np.tile([1 / 3, 1], 8), np.tile([2 / 3, 2 / 3], 8)
    for clusters in (np.arange(16), np.arange(16) // 2):
        test = paired.paired_test(a, b, clusters, 1)
        assert (test.difference, test.p_value) == (0, 1)
