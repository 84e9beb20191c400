"""A DuckDB store of the first release is read untouched, and upgraded by its first write."""

import shutil
import tempfile
from pathlib import Path

import duckdb
import pytest

import evalstore
from evalstore.db.duckdb import backend
from support import sample
from upkeep import saved_stores


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    path = tmp_path_factory.mktemp("released") / "store.duckdb"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "STORAGE_VERSION", "latest")
        leaderboards = saved_stores.restore(saved_stores.FOLDER / "0001.jsonl", str(path))
    return path, leaderboards


@pytest.fixture
def old(released, tmp_path, monkeypatch):
    for name in ("stores", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    return Path(shutil.copy(released[0], tmp_path / "stores"))


def copies(old):
    return sorted(old.parents[1].rglob("*.migrated"))


def storage_version(path):
    with duckdb.connect(path, read_only=True) as connection:
        ((tags,),) = connection.execute("select tags from duckdb_databases() where not internal").fetchall()
    return tags["storage_version"]


@pytest.mark.parametrize("mode", [0o755, 0o555], ids=["writable", "read-only"])
def test_reads_share_one_private_copy_and_leave_the_store_untouched(old, released, tmp_path, mode):
    old.parent.chmod(mode)
    before, told = old.read_bytes(), []
    store = evalstore.open(old, on_wait=told.append)
    assert saved_stores.leaderboard(store, "qa@v1", "f1") == [pytest.approx(row) for row in released[1]["qa@v1", "f1"]]
    (copy,) = copies(old)
    made = copy.stat()
    assert (copy.parent == old.parent, made.st_mode & 0o777) == (mode == 0o755, 0o600)
    assert store.check() == []
    assert store.sql("select * from leaderboard")
    assert store.export(tmp_path / "out") == store.copy(tmp_path / "new.duckdb")
    with pytest.raises(evalstore.InputError):
        store.sql(f"select * from '{tmp_path}/out/es_runs.parquet'")
    assert ["evalstore upgrade" in sentence for sentence in told] == [True]
    assert (old.read_bytes(), copies(old), copy.stat().st_mtime_ns) == (before, [copy], made.st_mtime_ns)
    old.parent.chmod(0o755)
    store.upgrade()
    assert copies(old) == []


def test_a_crowd_makes_one_copy_and_one_backup(old):
    def crowd(*commands):
        processes = [sample.start(str(old), *command) for command in commands]
        said = [process.communicate(timeout=120)[1] for process in processes]
        assert [process.returncode for process in processes] == [0] * len(commands), said
        return said

    assert all("evalstore upgrade" in said for said in crowd(["datasets"], ["runs", "qa"]))
    assert len(copies(old)) == 1
    said = "".join(crowd(["rename", "qa", "a"], ["rename", "ranking", "b"]))
    assert (said.count("Upgraded"), said.count("store.duckdb.0001.backup")) == (1, 1)
    assert sample.names_in(old.parent) == ["store.duckdb", "store.duckdb.0001.backup"]


def test_a_write_by_the_old_release_replaces_the_copy(old):
    store = evalstore.open(old)
    for name, ending in (("first", "checkpoint"), ("second", "pragma disable_checkpoint_on_shutdown")):
        sample.execute(str(old), f"update es_runs set model = '{name}'", ending)
        assert {run.model for run in store.runs("qa")} == {name}
        assert len(copies(old)) == 1
    assert Path(f"{old}.wal").exists()


def test_the_temporary_copy_of_a_store_that_is_gone_is_swept(old):
    other = Path(shutil.copy(old, old.with_name("other.duckdb")))
    old.parent.chmod(0o555)
    evalstore.open(other).datasets()
    old.parent.chmod(0o755)
    other.unlink()
    old.parent.chmod(0o555)
    evalstore.open(old).datasets()
    assert [copy.name.partition(".")[0] for copy in copies(old)] == ["store"]


def test_the_first_write_backs_up_upgrades_and_says_so(old, caplog):
    before = old.read_bytes()
    assert evalstore.open(old).ingest("qa", {"a": "red"}, model="m")[0].run == "m:1"
    assert "Upgraded" in caplog.text
    assert sample.names_in(old.parent) == ["store.duckdb", "store.duckdb.0001.backup"]
    assert Path(f"{old}.0001.backup").read_bytes() == before
    assert evalstore.open(old).check() == []


def test_a_purge_leaves_neither_a_copy_nor_a_backup(old):
    store = evalstore.open(old)
    store.purge("qa", item="a", yes=True)
    assert sample.names_in(old.parent) == ["store.duckdb"]
    assert store.check() == []


@pytest.mark.parametrize(
    "own", ["create view es_scored_items as select 7 as n", "create view mine as select 7 as n from scored_items"]
)
def test_what_stops_an_upgrade_stops_no_read(old, own):
    sample.execute(str(old), own)
    store, before = evalstore.open(old), old.read_bytes()
    with pytest.raises(evalstore.StoreError, match="our own"):
        store.rename("qa", "other")
    assert store.leaderboard("qa")
    if "es_scored_items" in own:
        assert store.sql("select * from es_scored_items") == [{"n": 7}]
    assert old.read_bytes() == before
    assert not list(old.parent.glob("*.backup"))


def test_every_file_written_has_the_pinned_storage_version_and_no_log(old, sample_file, tmp_path):
    assert storage_version(old) != "v1.2.0+"
    (store := evalstore.open(old)).upgrade()
    assert not Path(f"{old}.wal").exists()
    assert storage_version(old) == "v1.2.0+"
    store.purge("qa", yes=True)
    store.copy(tmp_path / "copy.duckdb")
    assert {storage_version(path) for path in (old, sample_file, tmp_path / "copy.duckdb")} == {"v1.2.0+"}


def test_a_users_table_that_needs_a_newer_storage_version_survives(old):
    sample.execute(str(old), "create table mine as select 7::variant as n")
    told = []
    evalstore.open(old, on_wait=told.append).upgrade()
    assert "Older DuckDB clients" in told[0]
    assert evalstore.open(old).sql("select n::int as n from mine") == [{"n": 7}]


def test_an_upgrade_with_nothing_to_migrate_still_empties_the_log(filled_file):
    sample.execute(filled_file, "create table mine as select 7 as n", "pragma disable_checkpoint_on_shutdown")
    assert Path(f"{filled_file}.wal").exists()
    assert evalstore.open(filled_file).upgrade()[0].backup is None
    assert sample.names_in(Path(filled_file).parent) == ["store.duckdb"]
    assert evalstore.open(filled_file).sql("select n from mine") == [{"n": 7}]
