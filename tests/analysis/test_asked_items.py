"""Items that a run was never asked, or that a logged metric leaves out, are outside its `n`."""

from random import Random

import numpy as np
import pytest

import evalstore
from oracles import TASKS, inputs
from oracles.agreement import assert_agrees, assert_fields, close
from oracles.statistics import comparison, interval
from support import sample


@pytest.fixture
def store(quick_store):
    return quick_store


def exam(ids):
    return [
        {"id": i, "question": f"Q{i}", "options": ["x", "y"], "answer": "A", "tags": {"half": i // 20}} for i in ids
    ]


def answers(ids, wrong=()):
    return {str(i): "AB"[i in wrong] for i in ids}


def board(rows):
    return [(row.rank, row.run, row.n, pytest.approx(row.value)) for row in rows]


def viewed(store, metric="accuracy"):
    return store.sql(f"select * from leaderboard where metric = '{metric}' order by rank nulls last, n desc, run")


@pytest.fixture
def grown(store):
    """The model lost a quarter of the 40 old items, and has the 20 new ones right."""
    store.add_truth("d", exam(range(40)))
    store.ingest("d", answers(range(40)), model="m")
    store.edit_truth("d", exam(range(40, 60)))
    store.ingest("d", answers(range(60), range(10)), model="m")
    return store


def test_added_items_are_no_progress(grown):
    assert board(grown.leaderboard("d")) == board(viewed(grown)) == [(1, "m:2", 60, 50 / 60), (None, "m:1", 40, 1)]
    assert "--shared-items" in grown.leaderboard("d").notes[0]
    assert board(grown.leaderboard("d", shared_items=True)) == [(1, "m:1", 40, 1), (2, "m:2", 40, 0.75)]
    assert board(grown.leaderboard("d@v1")) == [(1, "m:1", 40, 1), (2, "m:2", 40, 0.75)]
    assert board(grown.leaderboard("d", per_model="best")) == [(1, "m:2", 60, 50 / 60)]
    expected = comparison(np.ones(40), np.arange(40) >= 10.0)
    assert_fields(grown.compare("d", "m:1", "m:2")[0], expected)
    assert_fields(grown.gate("d", "m")[0], expected | {"verdict": "fail"})
    assert len(grown.compare("d", "m:1", "m:2", flips=True)) == len(grown.compare("d", "m:2", "m:1", flips=True)) == 10
    assert_fields(grown.history("d")[1], {"change": -0.25, "n": 60, "shared": 40})
    assert grown.sql("select change from history where run = 'm:2'") == [{"change": -0.25}]
    assert len(grown.items("d", "m:1")) == len(grown.sql("select * from item_results where run = 'm:1'")) == 40
    assert grown.items("d", "m:1", wrong=True) == []
    assert [(row.run, row.old_rank, row.new_rank) for row in grown.truth_impact("d", "v1", "v2")] == [
        ("m:2", 2, 1),
        ("m:1", 1, None),
    ]
    assert grown.check() == []


def test_each_slice_ranks_the_runs_that_were_asked_it(grown):
    rows = grown.leaderboard("d", by="half", significance=True)
    assert [(row.slice, row.rank, row.run, row.n) for row in rows] == [
        *[("0", 1, "m:1", 20), ("0", 2, "m:2", 20), ("1", 1, "m:1", 20), ("1", 1, "m:2", 20)],
        *[("2", 1, "m:2", 20), ("2", None, "m:1", 0)],
    ]
    assert [(row.n, row.difference) for row in grown.compare("d", "m:1", "m:2", by="half")] == [
        (20, -0.5),
        (20, 0),
        (0, None),
    ]
    tested = grown.leaderboard("d", shared_items=True, significance=True)
    assert [(row.rank_low, row.rank_high) for row in tested] == [(1, 1), (2, 2)]


def test_what_was_asked_and_skipped_counts_but_not_what_was_reworded(store):
    store.add_truth("d", exam(range(6)))
    store.ingest("d", answers([0, 1, 2, 3, 6]), model="early")
    store.edit_truth("d", exam([6, 7]))
    store.edit_truth("d", [{"id": 0, "question": "Another"}], changed_inputs="stale")
    store.edit_truth("d", [{"id": 1, "question": "Q1?"}], changed_inputs="keep")
    items = {row.item: row.value for row in store.items("d", "early")}
    assert items == {"1": 1, "2": 1, "3": 1, "4": 0, "5": 0, "6": 1}
    assert_fields(store.show("d", "early")[0], interval([*items.values()]) | {"n": 6, "answered": 4})
    store.ingest("d@v1", answers(range(6)), model="late")
    assert store.show("d", "late")[0].n == 5
    assert store.check() == []


def test_subsets_of_one_size_are_not_ranked_together(store):
    store.add_truth("d", exam(range(8)))
    for model, ids in (("a", (0, 3, 5, 6)), ("b", (0, 3, 5, 6)), ("c", (1, 2, 4, 7))):
        stored = store.ingest("d", answers(ids, (0,)), model=model, subset=True)
        assert (stored[0].missing, stored.warnings) == (0, ())
    expected = [(1, "a:1", 4, 0.75), (1, "b:1", 4, 0.75), (None, "c:1", 4, 1)]
    assert board(store.leaderboard("d")) == board(viewed(store)) == expected
    store.retract("d", "a")
    assert board(store.leaderboard("d")) == board(viewed(store)) == [(1, "c:1", 4, 1), (None, "b:1", 4, 0.75)]
    assert "share no item" in store.leaderboard("d", shared_items=True).warnings[0]
    assert store.gate("d", "c", against="b")[0].verdict == "inconclusive"
    assert not store.ingest("d", answers((1, 2, 4, 7)), model="c", subset=True)[0].stored
    assert store.ingest("d", answers((1, 2, 4, 7)), model="c")[0].value == 0.5


METRICS = {
    "qa": ["f1", "em_no_answer", "pass@2"],
    "choice": ["accuracy", "macro_f1", "pass^2"],
    "ranking": ["ndcg@10", "recall@7"],
    "matching": ["accuracy", "precision", "f1", "recall"],
}


@pytest.mark.parametrize("task", METRICS)
def test_a_subset_scores_as_a_dataset_of_its_items_would(store, task):
    rng = Random(5)
    truth = [
        {**row, "text": None} if "id" in row and task == "matching" else row for row in inputs.TRUTH[task](rng, 40)
    ]
    runs = {name: inputs.RUN[task](rng, truth, samples=2) for name in ("some", "all")}
    asked = {row["id"] for row in runs["some"]} & {row["id"] for row in truth[::2] if "id" in row}
    fewer = [row for row in truth if row.get("id", "") in asked or "id" not in row]
    store.add_truth("d", truth, task=task, **inputs.SETTINGS.get(task, {}))
    store.ingest("d", [row for row in runs["some"] if row["id"] in asked], model="m", subset=True)
    store.ingest("d", runs["all"], model="m")
    for metric in METRICS[task]:
        a, b = (TASKS[task].expect(metric, fewer, rows) for rows in runs.values())
        assert_agrees(store.show("d", "m:1", metric=metric)[0], a, metric)
        assert_fields(store.compare("d", "m:1", "m:2", metric=metric)[0], {"a": a.value, "b": b.value})
        assert store.history("d", metric=metric)[1].change == close(b.value - a.value)
        shared = {row.run: row.value for row in store.leaderboard("d", metric=metric, shared_items=True)}
        assert shared == close({"m:1": a.value, "m:2": b.value})
    store.rescore("d", metric=METRICS[task])
    for row in store.sql("select * from history where run = 'm:2' and change is not null"):
        assert row.change == close(store.history("d", metric=row.metric)[1].change), row.metric
    assert store.check() == []


def test_a_new_copy_of_an_asked_query_was_asked(store):
    queries = [{"id": name, "text": text, "matches": ["t"]} for name, text in (("q", "same"), ("r", "other"))]
    store.add_truth("d", queries, task="matching")
    store.ingest("d", [{"id": "q", "matches": ["t"]}], model="m")
    more = [{"id": name, "text": text, "matches": ["t"]} for name, text in (("p", "same"), ("s", "new"))]
    store.add_truth("d", more + queries)
    assert_fields(store.show("d", "m", metric="accuracy")[0], {"n": 2, "value": 0.5})


def test_users_metrics_leave_out_the_same_items(grown):
    @evalstore.metric(lower_is_better=True)
    def slips(item, prediction):
        return prediction.answer != "A"

    grown.add_metric("ones", sql="select run, item, 1 as value from predictions")
    for _ in ("computed", "stored"):
        rows = grown.show("d", "m:1", metric=[slips, "ones"])
        assert [(row.value, row.n) for row in rows] == [(0, 40), (1, 40)]
        assert grown.compare("d", "m:1", "m:2", metric=slips)[0].difference == 0.25
        grown.rescore("d", metric=[slips, "ones"])
    assert len(grown.sql("select * from item_results where run = 'm:1'")) == 3 * 40
    assert grown.check() == []


def test_a_suite_ranks_the_models_that_were_asked_the_same(store):
    for name in ("s1", "s2"):
        store.add_truth(name, exam(range(8)))
        store.ingest(name, answers(range(8), (0, 1)), model="whole")
        store.ingest(name, answers(range(8 if name == "s1" else 4), (0,)), model="part", subset=True)
    assert [(row.rank, row.model, row.n) for row in store.leaderboard("s*")] == [(1, "whole", 16), (None, "part", 12)]
    shared = store.leaderboard("s*", shared_items=True)
    assert [(row.rank, row.model, row.value) for row in shared] == [(1, "part", 13 / 16), (2, "whole", 10 / 16)]


def test_a_logged_metric_leaves_out_samples(db):
    store = evalstore.open(db)
    for model in "ab":
        rows = [{"id": i, "sample": s, "score": (i + s) % 2, "judge": 1} for i in range(4) for s in (1, 2)]
        store.import_logs([row | {"score": 1} if model == "b" else row for row in rows], dataset="d", model=model)
    of_a = "run_id = 1 and metric_id in (select metric_id from es_metrics where name = 'score')"
    # Item 0 wholly, and the sample of item 1 that is wrong. Item 2 lacks the score of its right one.
    sample.execute(
        db,
        f"update es_logged_scores set value = null where {of_a} and (item_id = 1 or (item_id = 2 and sample = 1))",
        f"delete from es_logged_scores where {of_a} and item_id = 3 and sample = 1",
    )
    store.rescore("d", rebuild=True)
    assert [(row.item, row.value) for row in store.items("d", "a", metric="score")] == [("1", 1), ("2", 0), ("3", 0.5)]
    rows = store.show("d", "a", metric=["score", "judge", "pass@1"])
    assert [(row.value, row.n) for row in rows] == [(0.5, 3), (1, 4), (0.5, 3)]
    assert_fields(store.compare("d", "a", "b", metric="score")[0], {"n": 3, "difference": 0.5})
    assert [row.rank for row in store.leaderboard("d", metric="score")] == [1, None]
    assert [row.n for row in store.leaderboard("d", metric=["judge", "score"], shared_items=True)] == [4, 3, 4, 3]


def test_check_finds_and_rebuild_mends_a_lost_record_of_asked_items(db):
    store = evalstore.open(db)
    store.add_truth("d", exam(range(4)))
    store.ingest("d", answers(range(2)), model="m", subset=True)
    sample.execute(db, "delete from es_asked_items where item_id = 1")
    assert any("asked" in row.fault and row.mendable for row in store.check())
    store.rescore("d", rebuild=True)
    assert (store.check(), store.show("d", "m")[0].n) == ([], 2)
