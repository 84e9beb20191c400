"""Authors, the log, undoing, recording, and a store in notebooks and workers."""

import os
import pickle
import signal
import subprocess
import threading
import time

import pandas
import pytest

import evalstore
from evalstore import EvalstoreWarning, InputError

ITEMS = [{"id": str(i), "question": f"Q{i}?", "options": ["w", "x"], "answer": "A"} for i in range(4)]
RIGHT = dict.fromkeys("0123", "A")


@pytest.fixture
def exam():
    with evalstore.open(":memory:", author="Ana") as store:
        store.add_truth("d", ITEMS, task="choice")
        yield store


def labels(store):
    return "".join(row["answer"] for row in store.export_truth("d"))


def test_the_author_is_the_first_that_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    subprocess.run("git init -q && git config user.name Git", shell=True, check=True)
    monkeypatch.delenv("EVALSTORE_AUTHOR", raising=False)
    store = evalstore.open(":memory:")
    store.add_truth("d", ITEMS, task="choice")
    monkeypatch.setenv("EVALSTORE_AUTHOR", "Env")
    store.ingest("d", RIGHT, model="a")
    store.ingest("d", RIGHT, model="b", author="Call")
    assert [row.author for row in store.log()] == ["Git", "Env", "Call"]


def test_the_log_has_old_and_new_values_and_a_purge_clears_them(store):
    store.add_truth("d", ITEMS, task="choice")
    for _ in range(2):
        store.ingest("d", RIGHT, model="heron", date="2026-03-01", params={"api_key": "hunter2hunter2"})
        store.annotate("d", "heron", date="2020-01-01")
        store.edit_truth("d", [{"id": "1", "answer": "B", "question": "Is Mr X ill?"}], changed_inputs="keep")
        store.annotate("d", "heron", date="2026-03-01")
    log = store.log("d")
    assert [row.action for row in log] == ["truth add", "ingest", "annotate", "truth edit", *["annotate"] * 3]
    assert (log[2].old, log[2].new) == ({"date": "2026-03-01"}, {"date": "2020-01-01"})
    assert log[3].new["item 1"] == {"question": "Is Mr X ill?", "answer": "B"}
    assert "hunter2" not in str(log)
    digest = store.list_truth("d")[0].digest
    store.purge("d", item="1", yes=True)
    store.purge("d", "heron", yes=True)
    assert len(store.log()) == len(log) + 2
    assert not any(word in str(store.sql("select * from events")) for word in ("Mr X", "heron"))
    assert store.list_truth("d")[0].digest != digest
    assert not store.check()


def test_a_digest_goes_by_content_alone(exam):
    exam.add_truth("e", ITEMS[::-1], task="choice", label="other")
    digest = exam.list_truth("d")[0].digest
    exam.edit_truth("e", [{"id": "1", "answer": "B"}])
    assert [row.digest == digest for row in exam.list_truth("e")] == [True, False]
    assert {row["answer"] for row in exam.export_truth(f"e@{digest[:8]}")} == {"A"}


def test_revert_keeps_later_edits_and_refuses_one_of_the_same_item(exam):
    exam.edit_truth("d", [{"id": "1", "drop": True}, {"id": "0", "answer": "B"}])
    exam.edit_truth("d", [{"id": "2", "answer": "B"}])
    exam.edit_truth("d", [{"id": "2", "question": "Reworded?"}])
    with pytest.raises(InputError, match="v4 changed the item '2'"):
        exam.revert_truth("d", "v3")
    exam.revert_truth("d", "v2")
    assert labels(exam) == "AABA"
    assert "No change" in exam.revert_truth("d", "v2").notes[0]


def test_a_renamed_model_joins_the_runs_of_its_new_name(exam):
    for model, run in (("heron", None), ("herom", None), ("herom", "own name")):
        exam.ingest("d", RIGHT, model=model, run=run)
    exam.rename_model("herom", "heron")
    exam.ingest("d", RIGHT | {"0": "B"}, model="heron")
    assert [row.run for row in exam.runs("d")] == ["heron:1", "heron:2", "own name", "heron:3"]
    assert {row.model for row in exam.runs("d")} == {"heron"}


def test_a_recording_resumes_and_equals_the_file(store):
    store.add_truth("d", ITEMS, task="choice")
    asked = []

    def loop(stop):
        with store.record("d", model="m", run="nightly", samples=2) as run:
            for item in run.pending():
                if len(asked) == stop:
                    raise ConnectionError
                asked.append({"id": item.id, "sample": item.sample, "response": f"Answer: {'AB'[len(asked) % 3 == 0]}"})
                run.add(item.id, response=asked[-1]["response"])

    with pytest.raises(ConnectionError):
        loop(3)
    assert not store.leaderboard("d")
    assert [row.run for row in store.runs("d", unfinished=True)] == ["nightly"]
    assert not store.check()
    for _ in range(2):
        loop(None)
    store.ingest("d", asked, model="file")
    assert len(asked) == 8
    assert [row.value for row in store.leaderboard("d")] == [5 / 8] * 2
    assert not store.runs("d", unfinished=True)


def test_a_loop_that_stops_early_is_no_run_and_can_be_purged(exam):
    with pytest.warns(EvalstoreWarning, match="2 items to go"), exam.record("d", model="m") as run:
        for name in "01":
            run.add(name, answer="A")
        for name, fields, cause in (("0", {"answer": "B"}, "already"), ("9", {}, "Unknown"), ("2", {"x": 1}, "column")):
            with pytest.raises(InputError, match=cause):
                run.add(name, **fields)
    exam.purge("d", item="0", yes=True)
    assert "with 1 answer" in exam.purge("d", "m:unfinished", yes=True).notes[0]
    with exam.record("d", model="m") as run:
        run.add("2", answer="A")
        assert run.finish(subset=True)[0].n == 1


def test_a_recording_notes_the_commit(exam, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = "git init -q; touch f; git add f; git -c user.name=a -c user.email=a@b commit -qm c; echo x >f"
    commit = subprocess.check_output(f"{script}; git rev-parse HEAD", shell=True, text=True).strip()
    with exam.record("d", model="m") as run:
        for item in run.pending():
            run.add(item.id, answer="A")
    assert exam.runs("d")[0].params == {"git_commit": commit, "git_dirty": "true"}


def test_rows_make_data_frames_and_parameters_are_found(exam):
    exam.ingest("d", RIGHT, model="a", params={"optimizer": {"lr": 3e-5}, "auth": {"user": "x"}})
    exam.ingest("d", RIGHT, model="b")
    rows = exam.leaderboard("d", params={"optimizer.lr": "3e-5"})
    assert pandas.DataFrame(rows)[["model", "value"]].values.tolist() == [["a", 1]]
    assert exam.runs("d").to_polars()["params"][0] == {"auth": "[hidden]", "optimizer.lr": "3e-05"}


def test_a_querys_parameters_stay_values(store):
    store.add_truth("d", ITEMS, task="choice")
    text = "'); */ \\' ? :a $$ --\n%s"
    query = "select ? as a, '?''?' as b /* /* ? */ ? */, 1-? as c, 2 in ? as d, $$?$$::text as e -- ?"
    assert store.sql(query, [text, -0.5, [1, 2]]) == [{"a": text, "b": "?'?", "c": 1.5, "d": True, "e": "?"}]
    assert store.sql("select :a::text as a, $a as b", {"a": text}) == [{"a": text, "b": text}]
    with pytest.raises(InputError, match="given 2 values"):
        store.sql("select ?", [1, 2])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_store_works_in_a_worker_forked_beside_a_busy_thread(store):
    store.add_truth("d", ITEMS, task="choice")
    inside = threading.Event()

    def hold():
        with store._database.read():
            inside.set()
            time.sleep(0.2)

    (thread := threading.Thread(target=hold)).start()
    inside.wait()
    if not (child := os.fork()):
        try:
            signal.alarm(60)
            pickle.loads(pickle.dumps(store)).ingest("d", RIGHT, model="child")
        finally:
            os._exit(0)
    thread.join()
    os.waitpid(child, 0)
    assert [row.model for row in store.runs("d")] == ["child"]
