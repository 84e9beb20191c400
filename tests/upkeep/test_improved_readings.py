"""A better extraction or normaliser is a recorded change: `upgrade` applies it, and keeps the figures that moved."""

import pytest

import evalstore
from evalstore.text import extraction, normalizers


def changes(store):
    rows = store.sql("select * from score_changes order by truth, metric")
    return [(row.truth, row.metric, row.run, row.old_value, row.new_value, row.cause) for row in rows]


@pytest.fixture
def exam_store(db, monkeypatch, tmp_path):
    """A store whose one run has a response that only the improved extraction reads."""
    monkeypatch.chdir(tmp_path)
    store = evalstore.open(db)
    store.add_truth("d", [{"id": name, "options": ["x", "y"], "answer": "B"} for name in "ab"])
    store.ingest("d", [{"id": "a", "response": "Answer: B"}, {"id": "b", "response": "Hm."}], model="vague")
    store.ingest("d", {"a": "A", "b": "B"}, model="plain")
    monkeypatch.setattr(extraction, "choice_in", lambda *arguments: 1)
    monkeypatch.setattr(extraction, "REVISION", extraction.REVISION + 1)
    return store


def test_an_improved_extraction(exam_store):
    assert "evalstore upgrade" in exam_store.check()[0].fault
    done = exam_store.upgrade()
    assert done[0].rescored == ["accuracy"]
    assert any("1 figure moved" in note for note in done.notes)
    assert changes(exam_store) == [("v1", "accuracy", "vague:1", 0.5, 1, "extraction")]
    assert exam_store.leaderboard("d")[0].value == 1
    assert exam_store.check() == []
    assert exam_store.upgrade().notes[0].startswith("No change")


def test_a_rebuild_keeps_the_moved_figures_too(exam_store):
    exam_store.rescore("d", rebuild=True)
    assert [change[3:5] for change in changes(exam_store)] == [(0.5, 1)]
    exam_store.purge("d", "vague", yes=True)
    assert exam_store.sql("select * from es_score_changes") == []


def test_an_improved_normaliser_reads_golds_and_answers_again(db, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    store, truth = evalstore.open(db), [{"id": "a", "answers": ["Paris"]}]
    store.add_truth("d", truth, normalizer="exact")
    store.ingest("d", {"a": "PARIS"}, model="m")
    store.add_truth("d", truth, normalizer="squad")
    monkeypatch.setitem(normalizers._BY_NAME, "exact", str.lower)
    monkeypatch.setitem(normalizers.REVISIONS, "exact", 2)
    store.upgrade()
    assert {(change[0], *change[3:]) for change in changes(store)} == {("v1", 0, 1, "normalizer exact")}
    assert store.check() == []


def test_an_upgrade_names_the_datasets_that_the_standard_normaliser_would_change(tmp_path, monkeypatch):
    store = evalstore.open(tmp_path / "store.duckdb")
    for name, answer in (("signs", "C#"), ("plain", "Java")):
        store.add_truth(name, [{"id": "a", "answers": ["C++"]}], normalizer="squad")
        store.ingest(name, {"a": answer}, model="m")
    monkeypatch.setattr(extraction, "REVISION", extraction.REVISION + 1)
    (note,) = [note for note in store.upgrade().notes if "--normalizer" in note]
    assert note.endswith("evalstore truth edit signs --normalizer standard")
    assert store.leaderboard("signs")[0].value == 1
