"""`export` and `copy` carry every row, exactly."""

from pathlib import Path

import pytest

import evalstore
from support import sample


def test_a_round_trip_through_postgres_changes_nothing(filled_file, new_postgres, tmp_path):
    evalstore.open(filled_file).ingest("qa", {"a": "\r", "b": "long" * 700_000}, model="long")
    server, folder, back = new_postgres(), tmp_path / "run=1 [*]'", str(tmp_path / "back.duckdb")
    evalstore.open(filled_file).copy(server)
    evalstore.open(server).export(folder)
    evalstore.open(folder).copy(back)
    assert sample.tables(filled_file) == sample.tables(server) == sample.tables(back)
    assert evalstore.open(server).check() == []
    assert evalstore.open(server).ingest("qa", {"a": "red"}, model="one")[0].run == "one:2"


def test_what_is_not_carried_is_named(filled, tmp_path):
    sample.move_outside(filled)
    sample.execute(filled, "create view mine as select * from runs")
    store, target = evalstore.open(filled), str(tmp_path / "copy.duckdb")
    for result in (store.export(tmp_path / "new" / "out"), store.copy(target)):
        assert ["/lake/lists" in result.warnings[0], "'mine'" in result.warnings[1]] == [True, True]
        assert [row.outside for row in result] == [0, 0, 0, 0, 1]
    assert sample.public_views(target) == sample.public_views(filled)


def test_nothing_is_overwritten(filled, sample_file, tmp_path):
    before, store = sample.tables(filled), evalstore.open(sample_file)
    with pytest.raises(evalstore.InputError, match="already exists"):
        store.copy(filled)
    assert sample.tables(filled) == before
    (tmp_path / "notes.txt").write_text("mine")
    for taken in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(evalstore.InputError, match="already exists"):
            store.export(taken)


def test_a_damaged_export_makes_no_store(sample_file, tmp_path):
    (folder := tmp_path / "out").mkdir()
    evalstore.open(sample_file).export(folder)
    manifest = (folder / "evalstore.json").read_text()
    for damage, words in [
        (lambda: (folder / "es_runs.parquet").write_bytes(b"PAR1"), "es_runs.parquet is not as it was written"),
        (lambda: (folder / "es_runs.parquet").unlink(), "incomplete.*es_runs.parquet"),
        (lambda: (folder / "evalstore.json").write_text(manifest.replace('"schema": "0', '"schema": "9')), "too old"),
        (lambda: (folder / "evalstore.json").write_text(manifest[:99]), "damaged.*evalstore.json"),
        (lambda: (folder / "evalstore.json").unlink(), "no export"),
    ]:
        damage()
        with pytest.raises(evalstore.EvalstoreError, match=words):
            evalstore.open(folder).copy(tmp_path / "new.duckdb")
    assert sample.names_in(tmp_path) == ["out"]


def test_a_store_in_memory_can_be_saved(exam, tmp_path):
    with evalstore.open(":memory:") as store:
        store.add_truth("d", [{"id": "a", "answers": ["x"]}], task="qa")
        store.copy(tmp_path / "saved.duckdb")
    assert evalstore.open(tmp_path / "saved.duckdb").datasets()[0].n == 1


def test_a_missing_source_leaves_nothing_behind(tmp_path):
    missing = evalstore.open(tmp_path / "none.duckdb")
    for attempt in (missing.export, missing.copy):
        with pytest.raises(evalstore.StoreError, match="no store"):
            attempt(Path(tmp_path, "out"))
    assert sample.names_in(tmp_path) == []
