import numpy as np
import pytest

import evalstore
from oracles.agreement import assert_fields
from oracles.statistics import comparison

STEP = 1e-6


@pytest.fixture
def store(quick_store):
    return quick_store


def test_the_verdict_turns_at_the_ends_of_the_interval(store, scored):
    base = np.ones(200)
    worse = 1.0 * (np.arange(200) >= 30)
    scored("d", {"base": base, "worse": worse})
    test = comparison(base, worse)
    low, high = -test["ci_low"], -test["ci_high"]
    margins = {high - STEP: "fail", high + STEP: "inconclusive", low - STEP: "inconclusive", low + STEP: "pass"}
    for margin, verdict in margins.items():
        assert_fields(store.gate("d", "worse", against="base", margin=margin)[0], test | {"verdict": verdict})
    assert store.gate("d", "base", against="worse", margin=0)[0].verdict == "pass"
    for margin in (-0.1, float("nan")):
        with pytest.raises(evalstore.InputError, match="--margin"):
            store.gate("d", "worse", against="base", margin=margin)


def test_a_loss_is_mirrored(store):
    store.add_truth("d", [{"id": i, "options": ["x", "y"], "answer": "A"} for i in range(50)])
    rng = np.random.default_rng(1)
    golds = {"base": rng.uniform(0.7, 0.9, 50), "worse": rng.uniform(0.5, 0.8, 50), "short": np.full(49, 0.99)}
    for model, ps in golds.items():
        store.ingest("d", [{"id": i, "probabilities": [p, 1 - p]} for i, p in enumerate(ps.tolist())], model=model)
    test = comparison(-np.log(golds["base"]), -np.log(golds["worse"]), width=30)
    low, high = test["ci_low"], test["ci_high"]
    margins = {low - STEP: "fail", low + STEP: "inconclusive", high - STEP: "inconclusive", high + STEP: "pass"}
    for margin, verdict in margins.items():
        assert store.gate("d", "worse", against="base", margin=margin, metric="log_loss")[0].verdict == verdict
    assert store.gate("d", "base", against="worse", metric="log_loss")[0].verdict == "pass"
    assert store.gate("d", "short", against="base", metric="log_loss")[0].verdict == "inconclusive"


def test_the_base_is_the_models_previous_run_or_the_latest_with_a_tag(store):
    store.add_truth("d", [{"id": i, "options": ["x", "y"], "answer": "A"} for i in range(4)])
    for run, model, day, tags in [
        ("third", "m", 5, ["main"]),
        ("first", "m", 1, ["main"]),
        ("second", "m", 3, []),
        ("rival", "other", 4, ["main"]),
    ]:
        store.ingest("d", {"0": "A"}, model=model, run=run, date=f"2026-01-0{day}", tags=tags, params={"day": day})
    result = store.gate("d", "m")
    assert (result[0].run_b, result[0].base) == ("third", "second")
    assert "day: 3 -> 5" in " ".join(result.warnings)
    assert store.gate("d", "m", against="tag:main")[0].base == "rival"
    store.retract("d", "second")
    assert store.gate("d", "m")[0].base == "first"
    for row in (*store.gate("d", "first"), *store.gate("d", "m", against="tag:none")):
        assert (row.base, row.verdict) == (None, "inconclusive")
    with pytest.raises(evalstore.InputError, match="itself"):
        store.gate("d", "third", against="m")
