"""Intervals and tests from SciPy and statsmodels. Each returns the fields of a row."""

import numpy as np
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint


def _are_clusters(clusters):
    return clusters is not None and len(set(clusters)) < len(clusters)


def _t(values, clusters, bounds):
    """The mean as a regression on a constant, with robust errors where there are clusters."""
    options = {}
    if _are_clusters(clusters):
        options = {"cov_type": "cluster", "cov_kwds": {"groups": np.unique(clusters, return_inverse=True)[1]}}
    fit = sm.OLS(np.asarray(values, dtype=float), np.ones(len(values))).fit(use_t=True, **options)
    low, high = np.clip(fit.conf_int()[0], *bounds)
    return {"stderr": fit.bse[0], "ci_low": low, "ci_high": high}, fit


def interval(values, clusters=None, bounds=(0, 1)):
    if len(set(clusters) if clusters else list(values)) < 2:
        return dict.fromkeys(("stderr", "ci_low", "ci_high"))
    if set(values) <= {0, 1} and not _are_clusters(clusters):
        low, high = proportion_confint(sum(values), len(values), method="wilson")
        return {"stderr": stats.sem(values), "ci_low": low, "ci_high": high}
    return _t(values, clusters, bounds)[0]


def comparison(a, b, clusters=None, width=1):
    """B − A. `width` is that of the metric's range."""
    differences = np.subtract(b, a)
    n, up, down = len(a), int((differences > 1e-12).sum()), int((differences < -1e-12).sum())
    fields = {"a": np.mean(a), "b": np.mean(b), "difference": differences.mean(), "n": n}
    if {*a, *b} <= {0, 1} and not _are_clusters(clusters):
        u, w = (up + 1) / (n + 2), (down + 1) / (n + 2)
        low, high = np.clip(stats.norm.interval(0.95, u - w, np.sqrt((u + w - (u - w) ** 2) / (n + 2))), -1, 1)
        fields |= {"test": "mcnemar", "stderr": stats.sem(differences), "ci_low": low, "ci_high": high}
        fields["p_value"] = mcnemar([[0, up], [down, 0]], exact=True).pvalue
    else:
        spread, fit = _t(differences, clusters, (-width, width))
        fields |= spread | {"test": "clustered_t" if _are_clusters(clusters) else "paired_t"}
        fields["p_value"] = fit.pvalues[0] if up + down else 1.0
    return fields | {"improved": up, "worsened": down, "detectable": 2.80 * fields["stderr"]}
