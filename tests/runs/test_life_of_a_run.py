import gzip
from datetime import UTC, datetime
from random import Random

import pytest

import evalstore
from oracles import TASKS, inputs


def names(rows):
    return [row.run for row in rows]


def test_the_model_comes_from_the_path(quiz, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "heron").mkdir()
    paths = ["llama-3.1.json.gz", "heron/predictions.json", "preds.json"]
    for path in paths:
        (tmp_path / path).write_bytes(gzip.compress(b'{"0": "A"}'))
    assert names(quiz.ingest("d", paths[:2])) == ["llama-3.1:1", "heron:1"]
    with pytest.raises(evalstore.InputError, match="--model"):
        quiz.ingest("d", paths[2])


def test_numbers_are_never_used_again(quiz, ingest):
    assert [ingest(1).run, ingest(2, run="named").run, ingest(3).run] == ["m:1", "named", "m:3"]
    quiz.retract("d", "m:3")
    quiz.annotate("d", "m:1", name="m:5")
    assert [ingest(3).run, ingest(4).run, ingest(4, "other").run] == ["m:4", "m:6", "other:1"]


def test_ingesting_again(quiz, ingest):
    def outcome(*arguments, **options):
        row = ingest(*arguments, **options)
        return row.run, row.stored

    assert outcome(1, date="2020-01-01") == ("m:1", True)
    assert outcome(1) == ("m:1", False)
    assert outcome(2) == ("m:2", True)
    assert outcome(1, date="2020-01-01") == outcome(1, run="m:1") == ("m:1", False)
    assert outcome(1) == ("m:3", True)
    assert outcome(1, params={"seed": 1}) == ("m:4", True)
    assert outcome(1, params={"seed": "1"}) == ("m:4", False)
    assert outcome(1, date="2020-01-02") == ("m:5", True)
    assert outcome(1, "other") == ("other:1", True)
    assert len(quiz.sql("select * from predictions")) == 4 * len(quiz.runs("d")) == 24


@pytest.mark.parametrize("task", TASKS)
def test_a_repeat_is_told_by_its_content_not_its_order(store, task):
    rng = Random(1)
    truth = inputs.TRUTH[task](rng, 30)
    rows = inputs.RUN[task](rng, truth, samples=2)
    store.add_truth("d", truth, task=task, **inputs.SETTINGS.get(task, {}))
    (first,) = store.ingest("d", rows, model="m")
    (again,) = store.ingest("d", rows[::-1] + rows[:3], model="m")
    assert (again.stored, again.run, again.value) == (False, "m:1", first.value)
    # As many rows, with one prediction under another id.
    moved = [row | {"id": "elsewhere"} if row["id"] == "unknown" else row for row in rows]
    assert store.ingest("d", moved, model="m")[0].stored == (moved != rows)
    assert store.ingest("d", rows[1:], model="m")[0].stored


def test_replacing_keeps_the_old_run(quiz, ingest):
    ingest(1, run="nightly")
    with pytest.raises(evalstore.InputError, match="--replace"):
        ingest(2, run="nightly")
    ingest(2, run="nightly", replace=True)
    ingest(3, run="nightly", replace=True)
    assert not ingest(3, run="nightly", replace=True).stored
    assert names(quiz.runs("d", retracted=True)) == ["nightly~1", "nightly~2"]
    quiz.retract("d", "nightly~1", undo=True)
    assert [(row.run, row.value) for row in quiz.leaderboard("d")] == [("nightly", 0.75), ("nightly~1", 0.25)]


def test_a_retracted_run_is_in_no_report_and_comes_back_on_the_newest_labels(quiz, ingest):
    for right in (1, 4, 2):
        ingest(right, tags=["t"], params={"p": right})
    quiz.retract("d", "m:2")
    for view in (
        "leaderboard",
        "leaderboard_all",
        "history",
        "item_results",
        "runs",
        "run_params",
        "run_tags",
        "predictions",
    ):
        assert set(names(quiz.sql(f"select run from {view}"))) == {"m:1", "m:3"}, view
    assert [row.change for row in quiz.history("d")] == [None, 0.25]
    assert [row.change for row in quiz.sql("select change from history order by run")] == [None, 0.25]
    assert (quiz.datasets()[0].runs, quiz.leaderboard("d")[0].rank) == (2, 1)
    with pytest.raises(evalstore.InputError, match="Unknown run"):
        quiz.show("d", "m:2")
    quiz.edit_truth("d", [{"id": 3, "answer": "B"}])
    quiz.retract("d", "m:2", undo=True)
    board = quiz.sql("select run, rank, value from leaderboard order by run")
    assert [(row.rank, row.value) for row in board] == [(3, 0.5), (1, 0.75), (1, 0.75)]


def test_dates_are_in_utc_and_equal_ones_go_by_ingest(quiz, ingest):
    ingest(1, date="2026-03-05T01:00:00+02:00")
    ingest(2, date="2026-03-04T23:00:00Z")
    ingest(3, date="2026-03-04")
    ingest(4, date="2026-03-05", model="other")
    assert names(quiz.runs("d")) == names(quiz.history("d")) == ["m:3", "m:1", "m:2", "other:1"]
    assert quiz.runs("d")[1].date == datetime(2026, 3, 4, 23, tzinfo=UTC)
    assert quiz.show("d", "m")[0].value == 0.5
    assert names(quiz.leaderboard("d", as_of="2026-03-04")) == ["m:3", "m:2", "m:1"]
    assert quiz.leaderboard("d", as_of="2026-03-03") == []
    quiz.annotate("d", "m:3", date="2026-04-01")
    assert [row.change for row in quiz.history("d", model="m")] == [None, 0.25, 0.25]
    with pytest.raises(evalstore.InputError, match="ISO 8601"):
        ingest(0, date="03/04/2026")


def test_filters_come_before_the_choice_of_each_models_run(quiz, ingest):
    ingest(4, date="2026-01-01", params={"shots": 5})
    ingest(3, date="2026-01-02", params={"shots": 0}, tags=["main", "fast"])
    ingest(1, date="2026-01-03", params={"shots": 5}, tags="main")
    ingest(2, "other", date="2026-01-01")

    def board(**options):
        return [(row.rank, row.run) for row in quiz.leaderboard("d", **options)]

    assert board(per_model="latest") == [(1, "other:1"), (2, "m:3")]
    assert board(per_model="best") == [(1, "m:1"), (2, "other:1")]
    assert board(per_model="latest", as_of="2026-01-02") == [(1, "m:2"), (2, "other:1")]
    assert board(per_model="best", tags="main") == board(tags=["main", "fast"]) == [(1, "m:2")]
    assert board(params={"shots": 5}) == [(1, "m:1"), (2, "m:3")]
    assert board(limit=1, metric=["accuracy", "macro_f1"]) == [(1, "m:1")] * 2


def test_a_name_that_is_a_run_and_a_model_is_refused(quiz, ingest):
    ingest(1, "heron")
    ingest(2, "wren", run="heron")
    with pytest.raises(evalstore.InputError, match="both a run and a model"):
        quiz.show("d", "heron")
    assert [quiz.show("d", name)[0].value for name in ("model:heron", "run:heron")] == [0.25, 0.5]


def test_counts_and_statuses(quiz):
    rows = [
        {"id": 0, "logits": [1, 1]},
        {"id": 1, "answer": "C"},
        {"id": 2, "answer": "B"},
        {"id": "007", "answer": "A"},
    ]
    result = quiz.ingest("d", rows, model="m")
    assert (result[0].missing, result[0].unknown, result[0].invalid, result[0].tied) == (1, 1, 1, 1)
    assert all(f"1 {word}" in " ".join(result.warnings) for word in ("missing", "unknown", "invalid", "tied"))
    wrong = quiz.items("d", "m", wrong=True)
    assert [(row.item, row.status) for row in wrong] == [("1", "invalid"), ("2", "answered"), ("3", "missing")]
