import numpy as np
import pytest
from scipy import stats

import evalstore
from oracles.agreement import assert_fields, close
from oracles.statistics import interval, widened


@pytest.fixture
def store(quick_store):
    return quick_store


def macro_of_two(first, second):
    """The mean of two means is half of the difference that Welch's test takes between one and minus the other."""
    welch = stats.ttest_ind(first, -np.asarray(second), equal_var=False)
    value, (low, high) = (np.mean(first) + np.mean(second)) / 2, welch.confidence_interval()
    return {"value": value, "stderr": value / welch.statistic, "ci_low": low / 2, "ci_high": high / 2}


@pytest.mark.parametrize("decimals", [0, 6])
def test_macro_and_micro_averages(store, scored, decimals):
    rng = np.random.default_rng(1)
    small, large = np.round(rng.random(20) ** 2, decimals), np.round(rng.random(70) ** 0.5, decimals)
    scored("s_small", {"m": np.zeros(20), "partial": np.ones(20), "best": np.ones(20)})
    scored("s_small", {"m": small})
    scored("s_large", {"m": large, "best": np.ones(70)})
    scored("other", {"m": [0, 0]})
    macro = store.leaderboard("s_*")
    assert [(row.rank, row.model, row.datasets) for row in macro] == [(1, "best", 2), (2, "m", 2), (None, "partial", 1)]
    assert macro[2].value is None
    expected = macro_of_two(small, large)
    assert_fields(macro[1], widened(expected, expected["value"], 4 / (1 / 20 + 1 / 70), (0, 1), (0, 1)) | {"n": 90})
    assert macro[0].ci_low < 0.95, "perfect scores are no certainty"
    assert store.leaderboard("s_large, s_small,s_l*") == list(macro)
    pooled = [*small, *large]
    assert_fields(store.leaderboard("s_*", average="micro")[1], interval(pooled) | {"value": np.mean(pooled), "n": 90})
    with pytest.raises(evalstore.InputError, match="Unknown dataset"):
        store.leaderboard("s_small,s_lage")


def test_clustered_datasets_keep_their_clustered_errors(store, scored):
    rng = np.random.default_rng(2)
    values, errors = {"s1": rng.random(30), "s2": rng.random(60)}, []
    for name, scores in values.items():
        passage = np.arange(len(scores)) // 5
        scored(name, {"m": scores}, cluster="passage", passage=passage)
        errors.append(interval(scores, list(passage))["stderr"])
    assert store.leaderboard("s*", average="micro")[0].stderr == close(np.hypot(errors[0] / 3, errors[1] * 2 / 3))
    assert store.leaderboard("s*")[0].stderr == close(np.hypot(*errors) / 2)


def test_an_interval_is_not_cut_to_the_range_of_the_last_dataset(store, scored):
    scored("s1", {"m": [4, 9, 7]})
    scored("s2", {"m": [0.2, 0.4, 0.3]})
    result = store.leaderboard("s*")
    welch = macro_of_two([4, 9, 7], [0.2, 0.4, 0.3])
    assert_fields(result[0], {"value": welch["value"], "stderr": welch["stderr"]})
    assert result[0].ci_low <= welch["ci_low"] < 1 < welch["ci_high"] <= result[0].ci_high
    assert result.metrics["value"].unit == "number"
