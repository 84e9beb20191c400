"""What importing a harness's log does to a store."""

import pytest

import evalstore
from formats.logs.made_logs import DOCS, choice_row, choice_rows, lm_eval_log
from oracles.agreement import close

EXTRA = {"question": "Hottest planet?", "choices": ["Venus", "Mars"], "label": 0, "subject": "space"}


def figures(store, dataset, run):
    return {row.metric: row.value for row in store.show(dataset, run, metric=["accuracy", "lm_eval/acc"])}


def test_a_log_brings_its_model_date_items_and_figure(store, tmp_path):
    log = lm_eval_log(tmp_path / "first")
    (row,) = store.import_logs(log)
    assert (row.dataset, row.run, row.truth, row.n) == ("quiz", "org/tiny:1", "v1", 3)
    assert store.runs("quiz")[0].date.isoformat().startswith("2025-03-01T10:00")
    shown = {row.metric: (row.value, row.reported) for row in store.show("quiz", "org/tiny")}
    assert (*shown["lm_eval/acc"], *shown["accuracy"]) == close((1 / 3, 1 / 3, 1 / 3, None))
    store.import_logs(lm_eval_log(tmp_path / "later", choice_rows(logits=(-2.0, -1.0))), date="2025-04-01")
    assert not store.import_logs(log)[0].stored
    assert (len(store.runs("quiz")), len(store.list_truth("quiz"))) == (2, 1)


def test_new_items_add_a_version_in_which_earlier_runs_miss_them(store, tmp_path):
    store.import_logs(lm_eval_log(tmp_path / "short"), model="short")
    store.import_logs(lm_eval_log(tmp_path / "long", [*choice_rows(), choice_row(3, EXTRA)], count=4), model="long")
    assert [(row.truth, row.n) for row in store.list_truth("quiz")] == [("v1", 3), ("v2", 4)]
    assert figures(store, "quiz", "short") == {"accuracy": 0.25, "lm_eval/acc": 0.25}
    assert figures(store, "quiz@v1", "long") == close({"accuracy": 1 / 3, "lm_eval/acc": 1 / 3})
    assert "not the reported" in " ".join(store.show("quiz", "short").warnings)


def test_a_log_neither_changes_a_label_nor_restores_an_item(store, tmp_path):
    log = lm_eval_log(tmp_path / "log")
    store.import_logs(log, model="early")
    store.edit_truth("quiz", [{"id": 2, "drop": True}])
    store.edit_truth("quiz", [{"id": 0, "answer": "A"}])
    store.import_logs(log, model="late")
    assert [row.n for row in store.list_truth("quiz")] == [3, 2, 2]
    for model in ("early", "late"):
        assert figures(store, "quiz@v2", model) == {"accuracy": 0.5, "lm_eval/acc": 0.5}
        assert figures(store, "quiz", model) == {"accuracy": 1, "lm_eval/acc": None}
        assert "changed a label" in " ".join(store.show("quiz", model).warnings)
    assert store.sql("select * from item_results where metric = 'lm_eval/acc'") == []
    store.edit_truth("quiz", [{"id": 0, "answer": "B"}])
    assert figures(store, "quiz", "late")["lm_eval/acc"] == 0.5


def test_items_are_compared_by_input_and_not_by_prompt(store, tmp_path):
    store.import_logs(lm_eval_log(tmp_path / "first"), model="first")
    store.import_logs(lm_eval_log(tmp_path / "few_shot", choice_rows(prompt="Examples. Q:")), model="few_shot")
    other = lm_eval_log(tmp_path / "other", [choice_row(i, doc) for i, doc in enumerate(DOCS[::-1])])
    with pytest.raises(evalstore.InputError, match="--dataset"):
        store.import_logs(other)
    store.import_logs(other, dataset="reversed")
    assert [(row.dataset, row.truth, row.runs) for row in store.datasets()] == [
        ("quiz", "v1", 2),
        ("reversed", "v1", 1),
    ]


def test_plain_scores_with_repeated_samples(store):
    scores = {"a": [1, 0, 0, 0], "b": [1, 1], "c": [0, 0, 0]}
    rows = [{"id": name, "sample": k, "solved": v} for name, some in scores.items() for k, v in enumerate(some)]
    store.import_logs(rows, dataset="d", model="m")
    shown = store.show("d", "m", metric=["solved", "pass@2", "pass@3"])
    assert [row.value for row in shown] == close([1.25 / 3, 1.5 / 3, None])
    assert not store.import_logs(rows[::-1], dataset="d", model="m")[0].stored


def test_pass_at_k_is_undefined_on_scores_that_are_no_fractions(store):
    rows = [{"id": name, "sample": k, "rating": 1 + k} for name in "ab" for k in (0, 1)]
    store.import_logs(rows, dataset="d", model="m")
    assert store.show("d", "m", metric="pass@1")[0].value is None
