"""What importing a harness's log does to a store."""

import pytest

import evalstore
from formats.logs.made_logs import (
    DOCS,
    choice_row,
    choice_rows,
    inspect_log,
    inspect_sample,
    inspect_score,
    lm_eval_log,
)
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


def test_new_items_add_a_version_in_which_earlier_runs_were_not_asked_them(store, tmp_path):
    store.import_logs(lm_eval_log(tmp_path / "short"), model="short")
    store.import_logs(lm_eval_log(tmp_path / "long", [*choice_rows(), choice_row(3, EXTRA)], count=4), model="long")
    assert [(row.truth, row.n) for row in store.list_truth("quiz")] == [("v1", 3), ("v2", 4)]
    assert figures(store, "quiz", "short") == close({"accuracy": 1 / 3, "lm_eval/acc": 1 / 3})
    assert figures(store, "quiz@v1", "long") == close({"accuracy": 1 / 3, "lm_eval/acc": 1 / 3})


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


def values(store, dataset, **options):
    return {row.model: (row.value, row.n) for row in store.leaderboard(dataset, **options)}


def scored(**scores):
    return [{"id": name, "score": score} for name, score in scores.items()]


def test_a_file_lacks_items_only_on_purpose(store):
    store.import_logs(scored(a=1, b=1, c=0, d=0), dataset="d", model="all")
    store.import_logs(scored(a=1, b=1), dataset="d", model="crashed")
    store.import_logs(scored(a=1, b=1), dataset="d", model="some", subset=True)
    store.import_logs(scored(a=1, b=1, c=None, d=-1), dataset="d", model="unjudged", unscored="skip")
    assert values(store, "d") == {"all": (0.5, 4), "crashed": (0.5, 4), "some": (1, 2), "unjudged": (1, 2)}


def test_the_order_of_files_changes_no_figure(store, tmp_path):
    (tmp_path / "few.csv").write_text("id,score\na,1\n")
    (tmp_path / "more.csv").write_text("id,score\na,1\nb,1\n")
    store.import_logs([tmp_path / "few.csv", tmp_path / "more.csv"], dataset="d")
    assert values(store, "d") == {"few": (0.5, 2), "more": (1, 2)}


def test_ids_in_another_spelling_are_the_same_items_and_others_are_refused(store):
    store.import_logs(scored(**{"1": 1, "2": 0}), dataset="d", model="first")
    store.import_logs(scored(**{"1.0": 1, "2.0": 1}), dataset="d", model="second")
    assert values(store, "d") == {"first": (0.5, 2), "second": (1, 2)}
    with pytest.raises(evalstore.InputError, match="none of its ids"):
        store.import_logs(scored(x=1), dataset="d", model="third")


def test_a_purged_item_is_not_brought_back(store):
    store.import_logs(scored(kept=1, private=0), dataset="d", model="first")
    store.purge("d", item="private", yes=True)
    (row,) = store.import_logs(scored(kept=1, private=0), dataset="d", model="second")
    assert (row.value, row.n, row.unknown) == (1, 1, 0)


def test_the_primary_metric_of_plain_scores(store):
    rows = [{"id": "a", "sample": k, "style": 1, "works": k} for k in (0, 1)]
    with pytest.raises(evalstore.InputError, match="--primary"):
        store.import_logs(rows, dataset="d", model="m")
    assert store.import_logs(rows, dataset="d", model="m", primary="Works")[0].metric == "works"
    assert store.show("d", "m", metric="pass@1")[0].value == 0.5
    assert store.import_logs(rows, dataset="d", model="other")[0].metric == "works"
    assert store.import_logs(rows, dataset="d", model="m", primary="style")[0].metric == "style"


def test_a_harness_that_reports_only_acc_norm_is_ranked_on_it(store, tmp_path):
    rows = [row | {"acc_norm": float(row["doc"]["label"] == 1)} for row in choice_rows(logits=(-1.0, -1.1))]
    rows = [{name: value for name, value in row.items() if name != "acc"} for row in rows]
    rows[1]["acc_norm"] = 0.0
    (row,) = store.import_logs(lm_eval_log(tmp_path, rows, figures={"acc_norm,none": 2 / 3}))
    assert (row.metric, row.value) == ("accuracy_norm", close(2 / 3))


def test_task_arguments_part_datasets_only_where_the_items_differ(store, tmp_path):
    def dataset_of(model, ids, **given):
        samples = [inspect_sample(name, input=f"{given['subject']} {name}") for name in ids]
        return store.import_logs(inspect_log(tmp_path / "log.json", samples, task_args=given), model=model)[0].dataset

    assert dataset_of("a", [1, 2], subject="law") == "quiz"
    assert dataset_of("b", [1, 2], subject="law", cot=True) == "quiz"
    assert dataset_of("c", [3], subject="law") == "quiz"
    assert dataset_of("a", [7, 8], subject="bio") == "quiz:subject=bio"
    assert dataset_of("b", [7, 8], subject="bio", cot=True) == "quiz:subject=bio"
    assert dataset_of("a", [1, 2], subject="art") == "quiz:subject=art"


def test_a_reducer_of_inspect_becomes_the_primary_metric(store, tmp_path):
    samples = [inspect_sample(1, "C"), inspect_sample(1, "I", epoch=2)]
    rows = store.import_logs(inspect_log(tmp_path / "a.json", samples, summaries=[inspect_score(1, reducer="max")]))
    assert (rows[0].metric, rows[0].value) == ("pass@2", 1)
    assert "0.5 here and 1 as reported" in rows.warnings[0]


def test_several_models_in_one_file_of_scores(store):
    long = [{"id": name, "llm": llm, "r": {"ok": llm == "A" or name == "x"}} for llm in "AB" for name in "xy"]
    store.import_logs(long, dataset="long", map={"model": "llm", "judge": "r.ok"})
    wide = [{"id": "x", "A_judge": 1, "B_judge": 1, "level": 3}, {"id": "y", "A_judge": 1, "B_judge": 0, "level": 2}]
    store.import_logs(wide, dataset="wide", map={"judge": "{model}_judge"})
    assert values(store, "long") == values(store, "wide") == {"A": (1, 2), "B": (0.5, 2)}
    assert [row.metric for row in store.show("wide", "A")] == ["judge"]
    with pytest.raises(evalstore.InputError, match="--map style="):
        store.import_logs(wide, dataset="wide", map={"style": "{model}_style"})


def test_files_of_one_name_shards_and_rows_without_ids(store, tmp_path):
    paths = [tmp_path / folder / "run.csv" for folder in ("step-10", "step-9")]
    for path, text in zip(paths, ("a;1 200,5\nb;0,5", "b;1,5"), strict=True):
        path.parent.mkdir()
        path.write_text(f"id;score\n{text}\n")
    assert [row.model for row in store.import_logs(paths, dataset="d")] == ["step-9", "step-10"]
    with pytest.raises(evalstore.InputError, match="--repeats"):
        store.import_logs(paths, dataset="d", model="m", join=True)
    assert store.import_logs(paths, dataset="d", model="m", join=True, repeats="first")[0].value == 601
    assert store.import_logs([{"score": 1}, {"score": 3}], dataset="d", model="n", by_row=True)[0].value == 2


def test_a_log_is_joined_with_its_retry(store, tmp_path):
    failed = inspect_sample(2, scores={}, error={"message": "timeout"})
    inspect_log(tmp_path / "night/b.json", [inspect_sample(1), failed])
    inspect_log(tmp_path / "night/a.json", [inspect_sample(2), inspect_sample(3)], created="2025-04-01T00:00:00Z")
    with pytest.raises(evalstore.InputError, match=r"'2'.*--repeats"):
        store.import_logs(tmp_path / "night", join=True)
    (row,) = store.import_logs(tmp_path / "night", join=True, repeats="last", model="{model}-{folder}")
    assert (row.model, row.value, row.n) == ("lab/tiny-night", 1, 3)


def test_importing_again_adds_a_tag(store):
    for tags in ([], ["main"]):
        store.import_logs(scored(a=1), dataset="d", model="m", tags=tags)
    assert [list(run.tags) for run in store.runs("d")] == [["main"]]
