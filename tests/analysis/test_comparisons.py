"""Intervals, paired tests and rank ranges as the library reports them, against SciPy and statsmodels."""

from itertools import combinations
from random import Random

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

import evalstore
from oracles import choice, inputs, qa
from oracles.agreement import assert_fields, close
from oracles.statistics import comparison, interval


@pytest.fixture
def store(quick_store):
    return quick_store


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("binary", [False, True])
def test_intervals_and_tests_whole_and_by_slice(store, scored, binary, clustered):
    rng = np.random.default_rng(2)
    a, b = np.round(rng.random((2, 90)) ** [[1], [0.5]], 0 if binary else 6)
    passage, part = rng.integers(25, size=90), rng.integers(3, size=90)
    # A slice in which every cluster has one item has no clusters.
    passage[part == 2] = 100 + np.arange((part == 2).sum())
    scored("d", {"a": a, "b": b}, cluster="passage" if clustered else None, passage=passage, part=part)

    def clusters(chosen):
        return list(passage[chosen]) if clustered else None

    everything = part >= 0
    assert_fields(store.show("d", "a")[0], interval(a, clusters(everything)))
    assert_fields(store.sql("select * from leaderboard where model = 'b'")[0], interval(b, clusters(everything)))
    assert_fields(store.compare("d", "a", "b")[0], comparison(a, b, clusters(everything)))
    assert_fields(
        store.compare("d", "b", "a", where={"part": [0, 2]})[0],
        comparison(b[part != 1], a[part != 1], clusters(part != 1)),
    )
    tests = [comparison(a[part == k], b[part == k], clusters(part == k)) for k in range(3)]
    adjusted = multipletests([test["p_value"] for test in tests], method="fdr_bh")[1]
    for k, row in enumerate(store.compare("d", "a", "b", by="part")):
        assert_fields(row, tests[k] | {"slice": str(k), "p_adjusted": adjusted[k]})
    for k, row in enumerate(store.show("d", "b", by="part")):
        assert_fields(row, interval(b[part == k], clusters(part == k)))
    flips = store.compare("d", "a", "b", flips=True)
    assert [(row.item, row.a, row.b) for row in flips] == [(str(i), a[i], b[i]) for i in np.flatnonzero(a != b)]


def test_qa_is_clustered_by_context_within_each_metrics_own_items(store):
    rng = Random(3)
    truth = inputs.qa_truth(rng, 90)
    runs = {"a": inputs.qa_run(rng, truth), "b": inputs.qa_run(rng, truth, samples=2)}
    store.add_truth("d", truth, normalizer="squad")
    for name, rows in runs.items():
        store.ingest("d", rows, model=name)
    store.add_truth("d", truth, cluster="none")
    contexts = {row["id"]: row["context"] for row in truth}
    for metric in ("em", "f1_text_answer", "em_no_answer"):
        a, b = (qa.expect(metric, truth, rows).items for rows in runs.values())
        for version, clusters in (("d@v1", [contexts[name] for name in a]), ("d@v2", None)):
            assert_fields(store.show(version, "a", metric=metric)[0], interval([*a.values()], clusters))
            result = store.compare(version, "a", "b", metric=metric)
            assert_fields(result[0], comparison([*a.values()], [*b.values()], clusters))
    assert "cover different items" in " ".join(result.warnings)


def test_on_a_loss_lower_is_an_improvement(store):
    rng = Random(4)
    truth = inputs.choice_truth(rng, 40)
    runs = {name: inputs.choice_run(rng, truth, complete=True) for name in "ab"}
    store.add_truth("d", truth)
    for name, rows in runs.items():
        store.ingest("d", rows, model=name)
    for metric, highest in (("brier", 2), ("log_loss", -np.log(1e-15))):
        a, b = ([*choice.expect(metric, truth, rows).items.values()] for rows in runs.values())
        test = comparison(a, b, width=highest)
        mirrored = test | {"improved": test["worsened"], "worsened": test["improved"]}
        assert_fields(store.compare("d", "a", "b", metric=metric)[0], mirrored)
        assert_fields(store.show("d", "a", metric=metric)[0], interval(a, bounds=(0, highest)))


def test_too_little_data_and_the_ends_of_the_range(store, scored):
    none = dict.fromkeys(("stderr", "ci_low", "ci_high"))
    scored("one_item", {"a": [0], "b": [1]})
    scored("one_cluster", {"a": [0, 1, 0], "b": [1, 1, 1]}, cluster="passage", passage="ppp")
    for name in ("one_item", "one_cluster"):
        assert_fields(store.show(name, "a")[0], none)
        assert_fields(store.compare(name, "a", "b")[0], none | {"detectable": None})
        assert store.gate(name, "b", against="a")[0].verdict == "inconclusive"
    scored("d", {"a": [0.1, 0.9], "b": [1, 0.2], "same": [0.1, 0.9], "wide": [3, 9]})
    assert_fields(store.show("d", "a")[0], {"ci_low": 0, "ci_high": 1})
    assert_fields(store.show("d", "wide")[0], interval([3, 9], bounds=(-np.inf, np.inf)))
    assert_fields(store.compare("d", "a", "b")[0], {"ci_low": -1, "ci_high": 1})
    assert_fields(store.compare("d", "a", "same")[0], {"p_value": 1, "difference": 0, "improved": 0})
    with pytest.raises(evalstore.InputError, match="Unknown tag"):
        store.compare("d", "a", "b", by="passage")


def test_rank_ranges_use_holms_correction_over_the_runs_shown(store, scored):
    rng = np.random.default_rng(5)
    runs = {f"m{k}": 1.0 * (rng.random(150) < skill) for k, skill in enumerate([0.4, 0.5, 0.55, 0.62, 0.7, 0.9])}
    runs["twin"] = runs["m4"]
    scored("d", runs)
    for limit in (None, 4):
        board = store.leaderboard("d", significance=True, limit=limit)
        pairs = list(combinations([row.model for row in board], 2))
        p_values = [comparison(runs[a], runs[b])["p_value"] for a, b in pairs]
        rejected = multipletests(p_values, method="holm")[0]
        assert limit or 0 < rejected.sum() < sum(p < 0.05 for p in p_values), "the correction must matter"
        apart = [pair for pair, is_real in zip(pairs, rejected, strict=True) if is_real]
        for row in board:
            assert row.value == close(runs[row.model].mean())
            assert row.rank == 1 + sum(other.mean() > row.value + 1e-9 for other in runs.values())
            assert row.rank_low == 1 + sum(worse == row.model for _, worse in apart)
            assert row.rank_high == len(board) - sum(better == row.model for better, _ in apart)
    assert "m5:1 is better than m0:1" in store.compare("d", "m5", "m0").notes[0]
    assert "cannot tell" in store.compare("d", "m2", "m3").notes[0]
