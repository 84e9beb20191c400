"""A log's responses as the predictions of a qa or choice dataset."""

import pytest

import evalstore
from formats.logs.made_logs import DOCS, generated_row, helm_log, inspect_log, inspect_sample, lm_eval_log
from formats.logs.made_logs import choice_row as logits_row
from oracles.agreement import close

GENERATED = {"output_type": "generate_until"}


def says(text, stop_reason="stop"):
    return {"choices": [{"message": {"role": "assistant", "content": text}, "stop_reason": stop_reason}]}


def shown(store, dataset, run, *metrics):
    return [row.value for row in store.show(dataset, run, metric=list(metrics))]


def sums(folder, answers):
    """A log of GSM8K's kind, in which the harness's filter finds no answer."""
    rows = [
        generated_row(n, "[invalid]", 0.0, target=f"{n} + 1 = {n + 1}\n#### {n + 1}", resps=[texts])
        for n, texts in enumerate(answers)
    ]
    return lm_eval_log(folder, rows, figures={"exact_match,none": 0}, config=GENERATED, count=len(rows))


def test_a_log_makes_a_qa_dataset_that_follows_a_label_fix(store, tmp_path):
    (row,) = store.import_logs(sums(tmp_path / "a", [["So it is $1.00"], ["I get 5."]]), task="qa", model="m")
    assert (row.metric, row.value) == ("em", 0.5)
    assert shown(store, "quiz", "m", "lm_eval/exact_match") == [0]
    assert not store.import_logs(tmp_path / "a", model="m")[0].stored
    (row,) = store.import_logs(sums(tmp_path / "b", [["1", "2"], ["2", "2"], ["3", "3"]]), model="more")
    assert (row.value, row.n) == (close(5 / 6), 3)
    store.edit_truth("quiz", [{"id": 1, "answer": "5"}])
    assert shown(store, "quiz", "m", "em", "lm_eval/exact_match") == [1, None]


def test_a_log_is_kept_although_no_answer_is_found(store, tmp_path):
    (row,) = store.import_logs(sums(tmp_path, [["No idea."]] * 25), task="qa")
    assert (row.value, row.invalid) == (0, 25)


def test_shuffled_choices_are_followed_by_their_text(store, tmp_path):
    def log(name, choices, target):
        samples = [
            inspect_sample(1, choices=choices, target=target, output=says(f"ANSWER: {target}")),
            inspect_sample(2, choices=choices, target=target, scores={}, error={"message": "timeout"}),
        ]
        return inspect_log(tmp_path / f"{name}.json", samples)

    store.import_logs(log("first", ["red", "green", "blue"], "A"), task="choice", model="first")
    store.import_logs(log("second", ["green", "blue", "red"], "C"), model="second")
    for model in ("first", "second"):
        assert shown(store, "quiz", model, "accuracy", "inspect/match") == [0.5, 0.5]
    assert sorted(row.status for row in store.items("quiz", "second")) == ["answered", "error"]


def test_a_helm_run_makes_a_choice_dataset(store, tmp_path):
    (row,) = store.import_logs(helm_log(tmp_path), task="choice")
    assert (row.metric, row.value) == ("accuracy", 1)


def test_a_dataset_of_ones_own_takes_logs_by_its_ids_and_gains_no_items(store, tmp_path):
    truth = [
        {"id": f"k{n}", "question": d["question"], "options": d["choices"], "label": d["label"]}
        for n, d in enumerate(DOCS)
    ]
    store.add_truth("d", truth[:2], index_base=0)
    docs = [doc | {"key": f"k{n}"} for n, doc in enumerate(DOCS)]
    log = lm_eval_log(tmp_path / "logits", [logits_row(n, doc) for n, doc in enumerate(docs)])
    with pytest.raises(evalstore.InputError, match="--map id=FIELD"):
        store.import_logs(log, dataset="d")
    (row,) = store.import_logs(log, dataset="d", map={"id": "key"}, model="m")
    assert (row.value, row.n, row.unknown, len(store.list_truth("d"))) == (0.5, 2, 1, 1)
    assert shown(store, "d", "m", "lm_eval/acc") == [0.5]

    rows = [generated_row(n, "A", 1.0, doc=doc | {"key": f"k{1 - n}"}) for n, doc in enumerate(docs[:2])]
    with pytest.raises(evalstore.InputError, match="--other-inputs"):
        store.import_logs(lm_eval_log(tmp_path / "mixed", rows, config=GENERATED), dataset="d", map={"id": "key"})


def test_a_log_without_scores_has_only_its_responses(store, tmp_path):
    log = inspect_log(tmp_path / "log.json", [inspect_sample(1, scores={}, output=says("yes"))])
    with pytest.raises(evalstore.InputError, match="nothing to import"):
        store.import_logs(log)
    assert store.import_logs(log, task="qa")[0].value == 1
