"""A write that fails, however late, leaves every table as it was."""

import json

import pytest

import evalstore
from evalstore.db.schema import metadata


def contents(store):
    rows = (f"select '{name}' as name, cast(t as varchar) as content from {name} t" for name in metadata.tables)
    return sorted((row.name, row.content) for row in store.sql(" union all ".join(rows)))


def test_refused_writes(quiz, ingest, tmp_path):
    ingest(1, run="taken")
    good, bad, strange = (tmp_path / f"{name}.json" for name in ("good", "bad", "strange"))
    good.write_text(json.dumps({"0": "A", "new id": "B"}))
    bad.write_text(json.dumps([{"id": 0, "logits": [1, 2, 3]}]))
    strange.write_text(json.dumps({"nobody": "A"}))
    before = contents(quiz)
    writes = {
        "number of logits": lambda: quiz.ingest("d", [good, bad]),
        "none of its ids": lambda: quiz.ingest("d", [good, strange]),
        "already exists": lambda: quiz.ingest("d", good, run="taken"),
        "already has a version": lambda: quiz.edit_truth(
            "d", [{"id": 9, "question": "New", "options": ["x", "y"], "answer": "B"}], label="v1"
        ),
        "--changed-inputs": lambda: quiz.edit_truth("d", [{"id": 0, "answer": "B"}, {"id": 1, "question": "Other"}]),
        "--cluster": lambda: quiz.add_truth("new", [{"id": 0, "answers": ["x"]}], cluster="nothing"),
        "Unknown metric": lambda: quiz.rescore("d", metric=["macro_f1", "nothing"]),
        "a choice dataset": lambda: quiz.import_logs([{"id": 0, "value": 1}], dataset="d", model="m"),
    }
    for cause, write in writes.items():
        with pytest.raises(evalstore.InputError, match=cause):
            write()
        assert contents(quiz) == before, cause
    ingest(1)
    quiz.add_truth("d", quiz.export_truth("d"))
    assert contents(quiz) == before, "a repeat writes nothing"


def test_an_interrupt_while_scoring(quiz, ingest, db):
    def interrupt(doing, done, total):
        if doing == "Scoring" and done == total:
            raise KeyboardInterrupt

    ingest(1)
    before = contents(quiz)
    with evalstore.open(db, on_progress=interrupt) as interrupted:
        with pytest.raises(KeyboardInterrupt):
            interrupted.ingest("d", {"0": "B"}, model="m", run="m:1", replace=True)
        with pytest.raises(KeyboardInterrupt):
            interrupted.edit_truth("d", [{"id": 0, "answer": "B"}])
    assert contents(quiz) == before
    assert ingest(2).run == "m:2"
