"""Answers taken from raw responses, under the settings of a truth version."""

import gzip
import json
import sys

import pytest

import evalstore
from evalstore import InputError

SUMS = [{"id": "a", "answer": "3 + 4 = 7\n#### 7"}, {"id": "b", "answer": "Twice 600.\n#### 1,200"}]
EXAM = [{"id": name, "options": ["Paris", "Rome"], "answer": "B"} for name in "abcd"]


@pytest.fixture
def memory():
    with evalstore.open(":memory:") as opened:
        yield opened


def items(store, field, dataset="d", **options):
    return {row.item: row[field] for row in store.items(dataset, "m", **options)}


def test_a_better_rule_reads_old_runs_again_and_the_old_figures_stay(quick_store):
    store = quick_store
    assert "--normalizer number" in store.add_truth("d", SUMS).notes[-1]
    rows = [{"id": "a", "response": "So 7.\nUser: and 5 + 5? 10"}, {"id": "b", "response": "It is $1200.00"}]
    store.add_truth("d", SUMS, extract="number")
    assert store.ingest("d", rows, model="m")[0].value == 0.5
    store.edit_truth("d", stop="User:")
    assert [(row.old_value, row.new_value) for row in store.truth_impact("d", "v2", "v3")] == [(0.5, 1)]
    assert "--stop changed from none to User:." in store.diff_truth("d", "v2", "v3").notes
    assert [items(store, "prediction", f"d@{label}")["a"] for label in ("v2", "v3")] == ["10", "7"]
    assert items(store, "truth_answer") == {"a": ["7"], "b": ["1,200"]}
    golds = store.sql("select answer from truth_answers where truth = 'v3' order by item")
    assert [row.answer for row in golds] == ["7", "1,200"]
    store.edit_truth("d", [{"id": "a", "answer": "10"}], stop="none")
    assert store.leaderboard("d")[0].value == 1
    assert list(store.check()) == []


def test_an_edit_needs_a_file_or_a_setting_that_fits(memory):
    memory.add_truth("d", EXAM)
    for settings, cause in [
        ({}, "file of edits"),
        ({"extract": "last:(["}, "--extract"),
        ({"extract_gold": "boxed"}, "for qa datasets"),
    ]:
        with pytest.raises(InputError, match=cause):
            memory.edit_truth("d", **settings)
    assert memory.edit_truth("d", primary="macro_f1")[0].truth == "v2"
    assert memory.datasets()[0].metric == "macro_f1"


def test_a_rule_for_golds_must_find_them(memory):
    with pytest.raises(InputError, match="--extract-gold boxed finds no answer"):
        memory.add_truth("d", SUMS, extract_gold="boxed", normalizer="number")


def test_an_export_keeps_the_way_of_reading(memory):
    memory.add_truth("d", [{"id": "a", "answers": ["2.5"]}], normalizer="squad", stop=["Q:"])
    memory.add_truth("copy", memory.export_truth("d"))
    assert memory.ingest("copy", [{"id": "a", "response": "25 Q: no"}], model="m")[0].value == 1


def test_the_stated_answer_is_scored_and_the_response_kept(quick_store):
    store = quick_store
    store.add_truth("d", SUMS)
    rows = [{"id": "a", "prediction": "4", "response": "4, no, 7"}, {"id": "b", "prediction": "1200", "response": "?"}]
    store.ingest("d", rows, model="m")
    store.ingest("d", rows, model="read", map={"response": "response"})
    assert items(store, "value") == {"a": 0, "b": 1}
    assert items(store, "response") == {"a": "4, no, 7", "b": "?"}
    flips = store.compare("d", "m", "read", flips=True)
    assert [(row.prediction_b, row.response_b) for row in flips] == [("7", "4, no, 7"), ("?", "?")]
    assert len(store.sql("select * from predictions where response is not null")) == 4
    length = evalstore.metric(name="length")(lambda item, prediction: len(prediction.response))
    assert items(store, "value", metric=length) == {"a": 8, "b": 1}


@pytest.mark.parametrize("truth", [EXAM, [{"id": name, "answers": []} for name in "abcd"]])
def test_what_went_wrong_is_counted(quick_store, truth):
    quick_store.add_truth("d", truth)
    rows = [
        {"id": "a", "response": " ", "error": None},
        {"id": "b", "response": "", "prediction": "", "error": {"code": 500}},
        {"id": "c", "response": "<think>Let me", "finish_reason": "MAX_TOKENS", "error": "false"},
    ]
    (row,) = quick_store.ingest("d", rows, model="m")
    assert (row.value, row.blank, row.errors, row.unreadable, row.cut_off, row.missing) == (0, 1, 1, 1, 1, 1)
    assert items(quick_store, "status") == {"a": "invalid", "b": "error", "c": "invalid", "d": "missing"}
    assert quick_store.show("d", "m")[0].answered == 0


def test_a_run_that_cannot_be_read_is_refused(memory):
    memory.add_truth("d", [EXAM[0] | {"id": number} for number in range(20)])
    rows = [{"id": number, "response": "Hard to say."} for number in range(20)]
    with pytest.raises(InputError, match=r"20 of 20 responses.*--extract.*--unreadable keep"):
        memory.ingest("d", rows, model="m")
    with pytest.raises(InputError, match="--map response="):
        memory.ingest("d", dict.fromkeys(range(20), "I think the answer is (B)."), model="m")
    assert memory.ingest("d", rows[:19], model="few")[0].unreadable == 19
    assert memory.ingest("d", rows, model="m", unreadable="keep")[0].unreadable == 20


def test_a_list_of_responses_is_samples_and_a_conversation_is_one(memory, tmp_path):
    memory.add_truth("d", EXAM[:1])
    path = tmp_path / "m.csv"
    path.write_text("id,response\na,\"['B', 'A', 'B']\"\n")
    for given in ([{"id": "a", "response": ["B", "A", "B"]}], path):
        stored = memory.ingest("d", given, model="m")
        assert (stored[0].value, "read as samples" in stored.warnings[0]) == (pytest.approx(2 / 3), True)
    talk = [{"role": "user", "content": "A?"}, {"role": "assistant", "content": [{"type": "text", "text": "B"}]}]
    assert memory.ingest("d", [{"id": "a", "response": talk}], model="m")[0].value == 1


def test_latex_follows_a_label_fix_and_is_read_without_the_extra(quick_store, monkeypatch):
    store = quick_store
    store.add_truth("d", [{"id": "a", "answer": r"Half: $\boxed{\frac{1}{2}}$"}])
    answers = ["0.5", r"\sqrt{4}", "2.0", "2", r"\dfrac12"]
    store.ingest("d", [{"id": "a", "response": [rf"So \boxed{{{answer}}}." for answer in answers]}], model="m")
    store.edit_truth("d", [{"id": "a", "answer": r"\frac{4}{2}"}])
    assert list(store.check()) == []
    monkeypatch.setitem(sys.modules, "math_verify", None)
    for label, figures in (("v1", [0.4, 0]), ("v2", [0.6, 1])):
        assert [row.value for row in store.show(f"d@{label}", "m", metric=["em", "majority"])] == figures
    assert items(store, "prediction") == {"a": answers}


def test_published_figures_with_no_setting_named(public_data):
    expected = json.loads((public_data / "expected_more.json").read_text())
    solutions = map(
        json.loads, gzip.decompress((public_data / "gsm8k/example_model_solutions.jsonl.gz").read_bytes()).splitlines()
    )
    rows = [{"id": n, "response": row["175b_verification"]["solution"]} for n, row in enumerate(solutions)]
    (row,) = evalstore.score(public_data / "gsm8k/test.jsonl.gz", rows)
    assert row.value == pytest.approx(expected["gsm8k"]["175b_verification"]["is_correct"]["value"], abs=0.01)
    path = public_data / "mmlu_pro/model_outputs_Meta-Llama-3-70B_5shots.json.gz"
    (row,) = evalstore.score(path, path, map={"response": "generated_text"})
    assert row.value == pytest.approx(expected["mmlu_pro"]["Meta-Llama-3-70B"]["pred"]["value"], abs=0.015)
