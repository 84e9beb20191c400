"""Intervals and tests from SciPy and statsmodels. Each returns the fields of a row."""

import numpy as np
import statsmodels.api as sm
from scipy import optimize, special, stats
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.proportion import proportion_confint

Z = stats.norm.ppf(0.975)
THIN = 15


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


def _sizes(values, clusters):
    return np.unique(clusters, return_counts=True)[1] if clusters else np.ones(len(values))


def _mixture_limit(mean, variance, count, extreme):
    """Searches for the share of unseen scores at the extreme that puts the mean Z errors from the mixture's."""

    def excess(share):
        centre = (1 - share) * mean + share * extreme
        spread = (1 - share) * (variance + (mean - centre) ** 2) + share * (extreme - centre) ** 2
        return abs(mean - centre) - Z * np.sqrt(spread / count)

    return mean if np.isclose(mean, extreme) else mean + (extreme - mean) * optimize.brentq(excess, 1e-14, 1)


def widened(fields, mean, count, extremes, bounds):
    """Adds the score interval to the fields of a thin sample of `count` equal clusters."""
    if (fields["stderr"] * count) ** 2 > THIN * np.ptp(extremes) ** 2:
        return fields
    low, high = (_mixture_limit(mean, fields["stderr"] ** 2 * count, count, extreme) for extreme in extremes)
    low, high = np.clip([min(low, fields["ci_low"]), max(high, fields["ci_high"])], *bounds)
    return fields | {"ci_low": low, "ci_high": high}


def interval(values, clusters=None, bounds=(0, 1)):
    if len(set(clusters) if clusters else list(values)) < 2:
        return dict.fromkeys(("stderr", "ci_low", "ci_high"))
    if set(values) <= {0, 1} and not _are_clusters(clusters):
        right, n = sum(values), len(values)
        low, high = proportion_confint(
            right, n, method="beta" if n <= 30 or (n <= 500 and 1 <= min(right, n - right) <= 3) else "wilson"
        )
        return {"stderr": stats.sem(values), "ci_low": low, "ci_high": high}
    sizes = _sizes(values, clusters)
    span = np.ptp(values) * max(1, 6 * (sizes @ sizes) / sizes.sum() ** 2)
    extremes = bounds if np.ptp(bounds) <= 2 else np.clip([min(values) - span, max(values) + span], *bounds)
    fields, count = _t(values, clusters, bounds)[0], sizes.sum() ** 2 / (sizes @ sizes)
    is_inside = np.ptp(bounds) > 2 or np.abs(np.subtract(bounds, np.mean(values))).min() > 0.1 * np.ptp(bounds)
    if count > 30 and is_inside and np.ptp(values):
        return fields
    return widened(fields, np.mean(values), count, extremes, bounds)


def _thin_comparison(differences, clusters, fields, swing, width):
    """Bonett and Price's interval from two added clusters, and the sign test in units of the totals' size."""
    sizes, mean = _sizes(differences, clusters), differences.mean()
    count = sizes.sum() ** 2 / (sizes @ sizes)
    if (fields["stderr"] * count) ** 2 > THIN * swing**2:
        return {}
    # Four points with these weights have the sample's moments and those of the added clusters.
    deviation = fields["stderr"] * np.sqrt(count - 1)
    points, weights = [mean - deviation, mean + deviation, -swing, swing], [count / 2, count / 2, 1, 1]
    error = np.sqrt(np.cov(points, aweights=weights, ddof=0) / (count + 2))
    low, high = stats.norm.interval(0.95, np.average(points, weights=weights), error)
    low, high = np.clip([min(low, fields["ci_low"]), max(high, fields["ci_high"])], -width, width)
    totals = np.bincount(np.unique(clusters, return_inverse=True)[1], differences) if clusters else differences
    signs = np.abs(totals).sum() ** 2 / (totals @ totals) if totals.any() else 0
    rarer = signs * (1 - abs(totals.sum()) / np.abs(totals).sum()) / 2 if signs else 0
    sign_p = min(1, 2 * special.betaincc(rarer + 1, signs - rarer, 0.5)) if signs else 1
    return {"ci_low": low, "ci_high": high, "p_value": max(fields["p_value"], sign_p)}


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
        fields |= _thin_comparison(differences, clusters, fields, width if width <= 2 else np.ptp([*a, *b]), width)
    return fields | {"improved": up, "worsened": down, "detectable": 2.80 * fields["stderr"]}
