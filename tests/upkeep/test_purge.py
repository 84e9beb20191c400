"""After a purge the store is as if the thing had never been there."""

import threading
from datetime import datetime
from pathlib import Path

import pytest

import evalstore
from support import sample
from upkeep import saved_stores


@pytest.fixture(scope="module")
def never_had_it(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("without") / "store.duckdb")
    sample.fill(evalstore.open(path), without="s")
    return sample.public_views(path)


def timeless(views):
    """Without the log and the versions' times, which no two stores share."""
    versions = [[cell for cell in row if not isinstance(cell, datetime)] for row in views["truth_versions"]]
    return views | {"events": None, "truth_versions": versions}


def test_a_purged_item_leaves_no_trace(filled, never_had_it):
    store = evalstore.open(filled)
    for dataset in sample.DATASETS:
        assert store.purge(dataset, item="s", yes=True)[0].versions == 2
    assert store.check() == []
    assert timeless(sample.public_views(filled)) == timeless(never_had_it)
    assert sample.SECRET not in repr(sample.tables(filled))
    if "://" in filled:
        with sample.connected(filled) as connection:
            assert sample.SECRET not in repr(connection.execute("select s::text from pg_stats s").fetchall())
    else:
        assert sample.names_in(Path(filled).parent) == ["store.duckdb"]
        assert sample.SECRET.encode() not in Path(filled).read_bytes()


def files_with_the_secret(server):
    """Looks in the database's own files, as its superuser can."""
    with sample.connected(server) as connection:
        connection.execute("checkpoint")
        return connection.execute(
            "select name from pg_database, pg_ls_dir('base/' || oid) as name where datname = current_database() and"
            " position(%s in pg_read_binary_file('base/' || oid || '/' || name, 0, 1000000000, true)) > 0",
            [sample.SECRET.encode()],
        ).fetchall()


def test_the_text_leaves_postgres_files_once_older_readers_are_done(filled_postgres):
    told = []
    store = evalstore.open(filled_postgres, on_wait=lambda sentence: (told.append(sentence), reader.execute("commit")))
    for dataset in ("choice", "matching"):
        evalstore.open(filled_postgres, wait=0.1).purge(dataset, yes=True)
    with sample.connected(filled_postgres) as reader:
        reader.execute("begin isolation level repeatable read; select 1")
        hasty = evalstore.open(filled_postgres, wait=0.1).purge("ranking", item="s", yes=True)
        assert "vacuumdb --full" in hasty.warnings[0]
        assert files_with_the_secret(filled_postgres)
        assert store.purge("qa", item="s", yes=True).warnings == ()
    assert "older transactions" in told[0]
    assert files_with_the_secret(filled_postgres) == []


def test_a_backup_goes_only_if_it_holds_what_is_purged(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved_stores.restore(saved_stores.FOLDER / "0001.jsonl", db)
    store = evalstore.open(db)
    backup = Path(store.upgrade()[0].backup)
    monkeypatch.chdir(tmp_path.parent)
    store.ingest("qa", {"a": "red"}, model="later")
    store.purge("qa", "later", yes=True)
    store.copy(tmp_path / "other.duckdb")
    evalstore.open(tmp_path / "other.duckdb").purge("qa", yes=True)
    with pytest.raises(evalstore.InputError, match=f"and the backup .*{backup.name}"):
        store.purge("qa", item="s")
    assert backup.exists()
    assert str(backup) in store.purge("qa", item="s", yes=True).notes[1]
    assert not backup.exists()


def test_files_of_truth_do_not_bring_a_purged_item_back(filled):
    store = evalstore.open(filled)
    for dataset in ("qa", "matching"):
        rows = store.export_truth(dataset)
        store.purge(dataset, item="s", yes=True)
        for again in (store.add_truth(dataset, rows), store.edit_truth(dataset, rows)):
            assert (again[0].truth, "Left out 1 item" in again.warnings[0]) == ("v2", True)
        assert store.edit_truth(dataset, [{"id": "s", "drop": True}])[0].truth == "v2"
        assert sample.SECRET not in repr(store.export_truth(dataset))
    store.add_truth("matching", rows, purged="restore")
    assert sorted(store.export_truth("matching"), key=repr) == sorted(rows, key=repr)
    assert "purged" not in repr(store.add_truth("matching", rows).warnings)


def test_an_imported_run_takes_along_the_items_that_only_it_brought(store):
    def imported(model, *ids):
        store.import_logs([{"id": key, "judge": key == "shared"} for key in ids], dataset="d", model=model)

    imported("first", "shared", "listed", sample.SECRET)
    store.add_truth("d", [{"id": "listed"}, {"id": "shared"}])
    imported("second", "shared", "own")
    assert "1 item that only its log brought" in store.purge("d", "first", yes=True).notes[0]
    assert sample.SECRET not in repr(sample.tables(store.location))
    assert [[row["id"] for row in store.export_truth(f"d@v{k}")] for k in (1, 3)] == [
        ["shared", "listed"],
        ["listed", "shared", "own"],
    ]
    assert store.check() == []
    imported("third", "shared", sample.SECRET)
    assert store.export_truth("d")[-1]["id"] == sample.SECRET


def test_a_log_can_be_imported_again_after_its_purge():
    with evalstore.open(":memory:") as store:
        store.import_logs([{"id": "a", "judge": 1}], dataset="d", model="mistyped")
        store.purge("d", "mistyped", yes=True)
        assert (store.export_truth("d"), store.check()) == ([], [])
        assert store.import_logs([{"id": "a", "judge": 1}], dataset="d", model="m")[0].value == 1


def test_a_duplicate_query_takes_over_from_its_purged_copy(filled):
    store = evalstore.open(filled)
    store.rescore("matching", metric=sample.length)
    warnings = " ".join(store.purge("matching", item="twin1", yes=True).warnings)
    assert "'twin2'" in warnings
    assert "pending for 'm:1'" in warnings
    assert store.check() == []
    assert {row.item: row.value for row in store.items("matching@v1", "m")}["twin2"] == 1
    assert [row.kind for row in store.truth_groups("matching@v1")] == ["tie", "broken"]


def test_runs_and_datasets_go_and_numbers_are_not_reused(filled):
    store = evalstore.open(filled)
    assert store.purge("qa", "two", yes=True)[0].run == "two:1"
    assert "unknown-two" not in repr(sample.tables(filled))
    assert store.ingest("qa", {"a": "red"}, model="two")[0].run == "two:2"
    store.purge("choice", "hidden", yes=True)
    assert store.runs("choice", retracted=True) == []
    assert store.check() == []
    for dataset in sample.DATASETS:
        store.purge(dataset, yes=True)
    left = {name for name, rows in sample.tables(filled).items() if rows}
    assert left == {"es_relations", "es_sql_metrics", "es_events", "es_purged_marks"}
    assert {row.subject for row in store.log() if row.action not in ("purge", "metrics add")} == {"(purged)"}
    assert store.check() == []
    assert "://" not in filled or files_with_the_secret(filled) == []


def test_every_item_can_go(filled_file):
    store = evalstore.open(filled_file)
    for item in "sab":
        store.purge("ranking", item=item, yes=True)
    assert [(row.n, row.value) for row in store.leaderboard("ranking")] == [(0, None)]
    assert store.check() == []


def test_scores_made_outside_are_summed_again(filled_file, never_had_it):
    sample.move_outside(filled_file)
    assert "/lake/lists" in evalstore.open(filled_file).purge("ranking", item="s", yes=True).warnings[0]
    found, wanted = (views["leaderboard_all"] for views in (sample.public_views(filled_file), never_had_it))
    assert [row for row in found if row[0] == "ranking"] == [row for row in wanted if row[0] == "ranking"]


def test_nothing_goes_unless_it_is_named_exactly_and_confirmed(filled_file):
    store, before = evalstore.open(filled_file), Path(filled_file).read_bytes()
    for arguments, options, words in [
        (["qa"], {"item": "s"}, "2 versions of qa, with 2 predictions in 2 runs.*--yes"),
        (["qa@v1"], {"yes": True}, "every version"),
        (["qa", ""], {"yes": True}, "Unknown run"),
        (["qa"], {"item": "", "yes": True}, "Unknown item"),
        (["qa", "one"], {"item": "s", "yes": True}, "not both"),
        (["*"], {"yes": True}, "Unknown dataset"),
    ]:
        with pytest.raises(evalstore.InputError, match=words):
            store.purge(*arguments, **options)
    assert Path(filled_file).read_bytes() == before


def test_the_new_file_keeps_permissions_links_and_users_objects(filled_file, tmp_path):
    sample.execute(
        filled_file,
        "create schema mine; create table mine.notes (id int primary key); insert into mine.notes values (7)",
        "create view best as select * from store.main.leaderboard where rank = 1",
    )
    Path(filled_file).chmod(0o640)
    (tmp_path / "link.duckdb").symlink_to(filled_file)
    (tmp_path / "store.duckdb.bak").write_text("old")
    (tmp_path / "elsewhere").hardlink_to(filled_file)
    (tmp_path / "store.duckdb.0123abcd.new").mkdir()
    store = evalstore.open(tmp_path / "link.duckdb")
    warnings = " ".join(store.purge("qa", yes=True).warnings)
    assert "store.duckdb.bak" in warnings
    assert "hard links" in warnings
    assert not list(tmp_path.glob("*.new"))
    assert (tmp_path / "link.duckdb").is_symlink()
    assert Path(filled_file).stat().st_mode & 0o777 == 0o640
    assert store.sql("select count(distinct dataset) as n, max(id) as id from best, mine.notes") == [{"n": 4, "id": 7}]


def test_no_commit_is_lost_to_the_swap(filled_file, exam):
    predictions = exam(filled_file)
    writers = [sample.start(filled_file, "ingest", "d", predictions, "--model", f"m{i}") for i in range(4)]
    store = evalstore.open(filled_file)
    while any(writer.poll() is None for writer in writers):
        store.ingest("qa", {"a": "red"}, model="passing")
        store.purge("qa", "passing", yes=True)
        threading.Event().wait(0.3)
    assert [(writer.communicate()[0], writer.returncode) for writer in writers] == [("", 0)] * 4
    assert sorted(row.model for row in store.leaderboard("d")) == ["m0", "m1", "m2", "m3"]
