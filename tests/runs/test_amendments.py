"""`annotate`, `rename` and `retract --undo`."""

import pytest

import evalstore
from support import sample


def test_annotations_change_only_what_they_name(filled):
    store = evalstore.open(filled)
    value = store.show("qa", "one", metric="f1")[0].value
    (row,) = store.annotate("qa", "one", name=sample.AWKWARD, model="uno", params={"q": 1}, tags="new", untag="t")
    assert (row.run, row.model, row.params, row.tags) == (
        sample.AWKWARD,
        "uno",
        {"p": sample.AWKWARD, "q": "1"},
        ["new"],
    )
    (row,) = store.annotate("qa", "uno", date="2030-01-01T01:00+01:00", params={"p": ""})
    assert (row.date.isoformat(), row.params) == ("2030-01-01T00:00:00+00:00", {"q": "1"})
    assert store.show("qa", "uno", metric="f1")[0].value == value
    assert store.ingest("qa", {"a": "red"}, model="one")[0].run == "one:2"
    for change, words in [({"name": "two:1"}, "already has"), ({"untag": "absent"}, "Unknown tag"), ({}, "Say what")]:
        with pytest.raises(evalstore.InputError, match=words):
            store.annotate("qa", "uno", **change)


def test_a_renamed_dataset_keeps_its_results(filled):
    store = evalstore.open(filled)
    before = store.leaderboard("qa@v1")
    store.rename("qa", "reading")
    assert store.leaderboard("reading@v1") == before
    for old, new in [("reading", "choice"), ("reading", "a@b"), ("reading", " "), ("qa", "x"), ("reading@v1", "x")]:
        with pytest.raises(evalstore.InputError):
            store.rename(old, new)


def test_a_restored_run_has_scores_on_versions_made_meanwhile(filled):
    store = evalstore.open(filled)
    store.retract("choice", "hidden", undo=True)
    query = "select truth, value from leaderboard_all where model = 'hidden' and metric = 'accuracy' order by truth"
    assert [row.value for row in store.sql(query)] == [0, 0.25]
    assert store.retract("choice", "hidden:1", undo=True).notes[0].startswith("No change")


def test_a_repeated_ingest_keeps_its_tags_and_date(store):
    store.add_truth("d", [{"id": "q", "answers": ["x"]}])
    for add in (
        lambda **details: store.ingest("d", {"q": "x"}, model="m", run="r", **details),
        lambda **details: store.import_logs([{"id": "q", "score": 1}], dataset="e", model="m", run="r", **details),
    ):
        add(tags="old")
        again = add(tags="main", date="2026-01-02")
        assert "now tagged 'main' and dated 2026-01-02" in again.notes[0]
        (run,) = store.runs(again[0].dataset)
        assert (run.tags, run.date.day) == (["main", "old"], 2)
        assert add(tags="main", date="2026-01-02").notes[0].startswith("No change")
