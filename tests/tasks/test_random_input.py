"""Every metric of every task against its oracle, by every way of reading it."""

import os
from collections import defaultdict
from random import Random

import pytest

import evalstore
from oracles import TASKS, inputs
from oracles.agreement import assert_agrees, assert_board_agrees, close, every_metric
from oracles.views import SOURCES, assert_stored_scores_are_the_views

SEED = int(os.environ.get("EVALSTORE_TEST_SEED", 1))
KINDS_OF_RUN = {
    "qa": {
        "plain": {"offsets": False},
        "n_best": {"candidates": 6},
        "withheld": {"candidates": 3, "no_answer_scores": True},
        "sampled": {"samples": 3, "candidates": 2, "no_answer_scores": True},
        "sure": {"samples": 2, "complete": True, "sure": True},
        "sure_damaged": {"sure": True},
    },
    "choice": {
        "letters": {"logits": False},
        "damaged": {},
        "complete": {"complete": True},
        "sampled": {"samples": 3, "complete": True},
        "sampled_letters": {"samples": 4, "logits": False},
        "sampled_damaged": {"samples": 2},
        "sure": {"logits": False, "complete": True, "sure": True},
    },
    "ranking": {"lists": {}, "scored": {"scored": True}, "sampled": {"samples": 3}},
    "matching": {
        "lists": {},
        "pairs": {"pairs": True},
        "scored": {"scored": True, "samples": 2},
        "sampled": {"samples": 3},
        "sampled_pairs": {"samples": 3, "pairs": True},
    },
}
MORE_SOURCES = {
    "qa": {
        "f1@4": ("es_qa_top_n", "f1", " where cutoff = 4"),
        "accuracy@4": ("es_qa_span_overlap", "accuracy", " where cutoff = 4"),
    },
    "choice": {
        "accuracy_norm": ("es_choice_length_normalized", "accuracy_norm", ""),
        "log_loss": ("es_choice_probabilities", "log_loss", ""),
    },
    "ranking": {"bpref": ("es_ranking_whole_list", "bpref", "")},
    "matching": {"total_empty": ("es_matching_accuracy", "is_empty", "")},
}


def fill(store, task, size=60, **settings):
    rng = Random(SEED)
    truth = inputs.TRUTH[task](rng, size)
    store.add_truth("d", truth, task=task, **inputs.SETTINGS.get(task, {}) | settings)
    runs = {name: inputs.RUN[task](rng, truth, **kind) for name, kind in KINDS_OF_RUN[task].items()}
    for name, rows in runs.items():
        store.ingest("d", rng.sample(rows, len(rows)), model=name, run=name)
    return truth, runs


def test_every_built_in_metric_has_an_oracle(tmp_path):
    listed = {(row.task, row.metric) for row in evalstore.open(tmp_path / "none.duckdb").metrics() if row.task in TASKS}
    assert listed == {(task, name) for task, oracle in TASKS.items() for name in oracle.METRICS}


@pytest.mark.parametrize("task", TASKS)
def test_metrics_agree_with_the_oracle(store, task):
    truth, runs = fill(store, task)
    metrics = every_metric(task)
    expected = {(run, name): TASKS[task].expect(name, truth, runs[run]) for run in runs for name in metrics}
    assert {name.rstrip("0124") for (_, name), each in expected.items() if each.value} == {
        name.rstrip("0124") for name in metrics
    }, "the input leaves a metric untried"

    for run in runs:
        for row in store.show("d", run, metric=metrics):
            assert_agrees(row, expected[run, row.metric], run)
    for tag in ("part", "group") if task == "matching" else ("part",):
        for row in store.leaderboard("d", metric=metrics, by=tag):
            assert_agrees(row, TASKS[task].expect(row.metric, truth, runs[row.run], where={tag: row.slice}))
    for name in every_metric(task, [2]):
        if items := expected["sampled", name].items:
            assert {row.item: row.value for row in store.items("d", "sampled", metric=name)} == close(items), name

    store.rescore("d", metric=metrics)
    for row in store.leaderboard("d", metric=metrics, where={"part": "x"}):
        assert_agrees(row, TASKS[task].expect(row.metric, truth, runs[row.run], where={"part": "x"}))
    assert_public_views_agree(store, expected)
    assert_stored_scores_are_the_views(store, SOURCES[task] | MORE_SOURCES[task])


def assert_public_views_agree(store, expected):
    for view in ("leaderboard", "history"):
        rows = {(row.run, row.metric): row for row in store.sql(f"select * from {view}")}
        for key, each in expected.items():
            assert (key in rows) == (each.value is not None), (view, key)
            if key in rows:
                assert_agrees(rows[key], each, view)
    items = defaultdict(dict)
    for row in store.sql("select * from item_results"):
        items[row.run, row.metric][row.item] = row.value
    for key, each in expected.items():
        if not key[1].startswith("total_"):
            assert items[key] == close(each.items or {}), key


@pytest.mark.parametrize(
    ("task", "settings"),
    [("qa", {"normalizer": "exact"}), ("ranking", {"min_grade": 2}), ("ranking", {"min_grade": 4})],
)
def test_settings_of_the_truth(store, task, settings):
    truth, runs = fill(store, task, **settings)
    assert_board_agrees(store, "d", task, truth, runs, **settings)


def test_several_accepted_options(store):
    rng = Random(SEED)
    truth = inputs.choice_truth(rng, 60)
    for row in truth[::2]:
        row.pop("answer", None)
        row["accepted"] = rng.sample("ABCDE"[: len(row["options"])], 2)
    runs = {name: inputs.choice_run(rng, truth, **KINDS_OF_RUN["choice"][name]) for name in ("letters", "sampled")}
    store.add_truth("d", truth)
    for name, rows in runs.items():
        store.ingest("d", rows, model=name, run=name)
    assert_board_agrees(store, "d", "choice", truth, runs, [*every_metric("choice", [2]), "auroc/yes", "npv/😀😀"])


def test_no_answer_thresholds(store):
    rng = Random(SEED)
    truth = inputs.qa_truth(rng, 60)
    rows = inputs.qa_run(rng, truth, candidates=3, no_answer_scores=True)
    store.add_truth("d", truth, normalizer="squad")
    store.ingest("d", rows, model="default")
    best = store.show("d", "default", metric="best_f1")[0]
    lowest = min(row["no_answer_score"] for row in rows) - 1
    thresholds = [-2.5, 0.0, 0.5, 100, lowest if best.threshold is None else best.threshold]
    for threshold in thresholds:
        (stored,) = store.ingest("d", rows, model="m", no_answer_threshold=threshold)
        for row in store.show("d", stored.run):
            assert_agrees(row, TASKS["qa"].expect(row.metric, truth, rows, no_answer_threshold=threshold), threshold)
    assert stored.value == close(best.value)
