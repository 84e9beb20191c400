"""Files of QA and multiple choice that mean something else than they seem to."""

from math import log

import pytest

import evalstore
from evalstore import InputError

EXAM = [
    {"id": n, "question": f"Which city is the capital number {n}?", "options": ["Rome", "Oslo", "Bern"], "answer": "A"}
    for n in range(3)
]
QA = [{"id": n, "question": row["question"], "answers": ["Rome"]} for n, row in enumerate(EXAM)]


def value(truth, rows, metric=None, **options):
    (row,) = scored = evalstore.score(truth, rows, metric=metric, **options)
    assert not [warning for warning in scored.warnings if "undefined" not in warning and "offsets" not in warning]
    return row.value


def run(**columns):
    return [{"id": n, **columns} for n in range(3)]


@pytest.mark.parametrize(
    ("truth", "carried"),
    [
        (EXAM, {"question": EXAM[1]["question"]}),
        (QA, {"prompt": f"Answer this: {EXAM[1]['question']}"}),
        (EXAM, {"options": ["Rome", "Oslo"]}),
        (EXAM, {"A": "Rome", "B": "Oslo", "C": "Riga"}),
    ],
)
def test_a_run_on_other_inputs_is_refused(truth, carried):
    rows = run(prediction="Rome")
    rows[2] |= carried
    with pytest.raises(InputError, match=r"in 1 item.*'2'.*--other-inputs keep"):
        value(truth, rows)
    assert value(truth, rows, other_inputs="keep") == 1


@pytest.mark.parametrize(
    "carried",
    [
        {"question": "Q: which  city is the capital number 0? A:"},
        {"prompt": "template 7"},
        {"options": {"A": "A. rome", "B": "B. Oslo", "C": "C. Bern"}},
        {"options": ["A", "B", "C"]},
        {"A": 0.7, "B": 0.2, "C": 0.1},
        {"question": None, "options": 7},
    ],
)
def test_the_same_inputs_in_another_form_pass(carried):
    assert value(EXAM[:1], [{"id": 0, "prediction": "A", **carried}]) == 1


def test_shuffled_options_are_followed_by_their_text(quick_store):
    quick_store.add_truth("d", EXAM)
    stated = [{"prediction": "C"}, {"response": "The answer is (A)."}, {"probabilities": [0.1, 0.2, 0.7]}]
    rows = [{"id": n, "options": ["Oslo", "Bern", "Rome"], **own} for n, own in enumerate(stated)]
    quick_store.ingest("d", rows, model="m")
    assert [row.prediction for row in quick_store.items("d", "m")] == ["A", "B", "A"]
    quick_store.edit_truth("d", [{"id": 1, "answer": "Oslo"}], stop="Question:")
    assert (quick_store.leaderboard("d")[0].value, list(quick_store.check())) == (1, [])


def test_four_option_medqa_runs_on_the_five_option_truth(public_data):
    path, columns = public_data / "medqa/runs/o3-mini.json.gz", {"id": "realidx"}
    assert value(public_data / "medqa/test.jsonl.gz", path, map=columns) == pytest.approx(0.9269, abs=1e-4)
    with pytest.raises(InputError, match="options are not those"):
        value(public_data / "medqa/test_5options.jsonl.gz", path, map=columns)


@pytest.mark.parametrize(
    ("truth", "columns"),
    [
        (EXAM, {"answer": "A", "response": "The answer is (B)."}),
        (EXAM, {"cop": 1, "output": "B"}),
        (EXAM, {"answer": "Rome", "logits": [-3, -1, -2]}),
        (QA, {"answers": ["Rome"], "completion": "Oslo"}),
        (QA, {"answers": {"text": ["Rome"], "answer_start": [0]}, "response": "Oslo"}),
        ([{"id": n, "answer": "So:\n#### 7"} for n in range(3)], {"answer": "So:\n#### 7", "response": "8"}),
    ],
)
def test_the_gold_is_never_scored(truth, columns):
    assert value(truth, run(**columns)) == 0


def test_a_gold_from_before_a_label_fix_is_still_the_gold():
    with evalstore.open(":memory:") as store:
        store.add_truth("d", EXAM)
        store.edit_truth("d", [{"id": 0, "answer": "B"}])
        assert store.ingest("d", run(answer="A", response="C"), model="m")[0].value == 0


def test_the_models_own_answer_beside_its_response():
    rows = [{"id": n, "answer": letter, "response": f"So {letter}, I'd guess"} for n, letter in enumerate("AAB")]
    assert value(EXAM, rows) == pytest.approx(2 / 3)
    doubtful = [row | {"response": "C"} for row in rows]
    with pytest.raises(InputError, match=r"--map answer=answer.*--map response=response"):
        value(EXAM, doubtful)
    assert value(EXAM, doubtful, map={"predictions.answer": "answer"}) == pytest.approx(2 / 3)


def test_the_gold_beside_a_column_of_another_name_is_refused():
    with pytest.raises(InputError, match=r"is the gold answer.*'gpt'"):
        value(EXAM, run(answer="A", gpt="B"))
    assert value(EXAM, run(answer="A", seconds=3)) == 1


def test_letters_that_are_also_texts():
    truth = [{"id": n, "options": ["O", "A", "B", "AB"], "answer_idx": n} for n in range(4)]
    assert value(truth, dict(enumerate(["O", "A", "B", "AB"]))) == value(truth, dict(enumerate("ABCD"))) == 1
    mixed = dict(enumerate(["O", "A", "B", "D"]))
    with pytest.raises(InputError, match="--answers letters"):
        value(truth, mixed)
    assert [value(truth, mixed, answers=kind) for kind in ("texts", "letters")] == [1, 0.5]


def test_a_text_that_two_options_share_is_either(quick_store):
    quick_store.add_truth("d", [{"id": n, "options": ["two", "one", "two"], "answer": "ABC"[n]} for n in range(3)])
    quick_store.ingest("d", dict.fromkeys(range(3), "two"), model="m")
    assert [row.value for row in quick_store.items("d", "m")] == [1, 0, 1]


@pytest.mark.parametrize("column", ["logits", "probabilities"])
@pytest.mark.parametrize("numbers", [[0.9, 0.05, 0.05], [log(0.9), log(0.05), log(0.05)]])
def test_logits_and_probabilities_are_read_as_what_they_are(column, numbers):
    assert value(EXAM, run(**{column: numbers}), "log_loss") == pytest.approx(-log(0.9))


def test_probabilities_that_are_neither_are_refused():
    with pytest.raises(InputError, match="--map logits="):
        value(EXAM, run(probabilities=[3.5, 1.2, 0.4]))


CONTEXT = "😀😀😀😀😀😀 It is in Paris, I think."


@pytest.mark.parametrize("gold_start", [16, 22, 34])
@pytest.mark.parametrize(
    ("answer", "start", "end", "accuracy"),
    [
        *[("Paris", start, start + 5, 1) for start in (16, 22, 34)],
        ("paris ,", 16, 22, 1),
        ("Paris", 16, 20, 1),
        ("It is", 7, 12, 0),
        ("Lyons", 16, 21, None),
    ],
)
def test_a_span_counts_only_where_its_text_stands(read, gold_start, answer, start, end, accuracy):
    truth = [{"id": 1, "context": CONTEXT, "answers": [{"text": "Paris", "start": gold_start}]}]
    assert read.truth(truth).items[0].answers[0].start == 16
    if gold_start == 16:
        assert value(truth, [{"id": 1, "answer": answer, "start": start, "end": end}], "accuracy@1") == accuracy


def test_a_gold_elsewhere_loses_its_offsets(read):
    (item,) = read.truth([{"id": 1, "context": CONTEXT, "answers": [{"text": "Paris", "start": 3}]}]).items
    assert (item.answers[0].start, read.warned("removed")) == (None, True)


def test_the_normaliser_of_a_new_dataset():
    official = [{"id": 1, "context": "C++", "answers": {"text": ["C++"], "answer_start": [0]}}]
    assert [value(truth, {1: "C#"}) for truth in (official, [{"id": 1, "answers": ["C++"]}])] == [1, 0]
    chinese = [{"id": 1, "context": "北京", "answers": {"text": ["北京"], "answer_start": [0]}}]
    letters = [{"id": n, "answer": gold} for n, gold in enumerate(["A", "A,C", "BD"])]
    for truth, cause in ((chinese, "--normalizer"), (letters, "--task choice")):
        with pytest.raises(InputError, match=cause):
            value(truth, {1: "x"}, task="qa")
    assert value(chinese, {1: "北京。"}, normalizer="standard") == 1
    assert value(letters[:1], {0: "A"}, task="qa", normalizer="exact") == 1
