"""`upgrade`, with made-up later revisions, and with the saved store of every released schema."""

import shutil
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from msgspec.structs import replace

import evalstore
from evalstore.db import migrations, schema
from evalstore.db.database import Database
from evalstore.tasks import TASKS
from support import sample
from upkeep import saved_stores

ADD_COLUMN = "op.execute('alter table es_runs add column remark varchar')"


@pytest.fixture(autouse=True)
def working_directory(monkeypatch, tmp_path_factory):
    """An upgrade on PostgreSQL leaves its backup here."""
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))


@pytest.fixture
def release(monkeypatch, tmp_path_factory):
    """Adds a revision with these statements to the program."""
    folder = shutil.copytree(migrations.MIGRATIONS_FOLDER, tmp_path_factory.mktemp("release") / "alembic")
    monkeypatch.setattr(migrations, "MIGRATIONS_FOLDER", folder)

    def add(*statements):
        old, new = schema.FORMAT, f"{int(schema.FORMAT) + 1:04}"
        head = f"from alembic import op\nrevision, down_revision = {new!r}, {old!r}\ndef upgrade():\n"
        (folder / "versions" / f"{new}.py").write_text(head + "".join(f"    {line}\n" for line in statements))
        monkeypatch.setattr(schema, "FORMAT", new)

    return add


@pytest.mark.parametrize("saved", sorted(saved_stores.FOLDER.glob("*.jsonl")), ids=lambda path: path.stem)
def test_a_released_store_keeps_its_leaderboards(db, saved):
    leaderboards, store = saved_stores.restore(saved, db), evalstore.open(db)
    corrected = store.upgrade()[0].rescored
    assert store.check() == [], "A changed view or metric needs a new revision, and that a new saved store."
    assert {truth.partition("@")[0] for truth, _ in leaderboards} == set(sample.DATASETS)
    for (truth, metric), rows in leaderboards.items():
        if metric not in corrected:
            assert figures(saved_stores.leaderboard(store, truth, metric)) == list(map(pytest.approx, figures(rows)))


def figures(rows):
    """Without the intervals, which an upgrade makes again by today's rules."""
    return [[*row[:3], *row[5:]] for row in rows]


def test_an_upgrade_takes_unasked_items_out_of_older_scores(db):
    saved_stores.restore(saved_stores.FOLDER / "0001.jsonl", db)
    sample.execute(db, "update es_metrics set name = 'judge_cost' where name = 'judge'")
    sample.execute(db, "update es_versions set settings = replace(settings, 'judge', 'judge_cost')")
    sample.execute(db, "update es_versions set primary_metric = 'judge_cost' where primary_metric = 'judge'")
    (store := evalstore.open(db)).upgrade()
    rows = store.leaderboard("logged")
    assert [(row.rank, row.model, row.n) for row in rows] == [(1, "second", 3), (None, "first", 2)]
    assert rows.metrics["judge_cost"].lower_is_better
    (moved,) = store.sql("select * from score_changes where dataset = 'logged'")
    assert (moved.run, moved.old_value, moved.new_value) == ("first:1", pytest.approx(1 / 9), pytest.approx(1 / 6))
    assert "asked items" in moved.cause
    assert store.check() == []


def test_an_upgrade_backs_up_the_old_format_privately(db, tmp_path):
    leaderboards = saved_stores.restore(saved_stores.FOLDER / "0001.jsonl", db)
    sample.execute(db, "create table es_mine as select 1 as one", "create view mine as select run from leaderboard")
    if "://" in db:
        sample.execute(db, "grant select on leaderboard to public")
    else:
        Path(db).chmod(0o600)
    store = evalstore.open(db)
    done = store.upgrade()
    backup = Path(done[0].backup)
    assert str(backup) in " ".join(done.notes)
    assert not any(path.stat().st_mode & 0o077 for path in [backup, *backup.glob("*")])
    assert store.sql("select * from es_mine, mine")
    assert not store.sql("select * from information_schema.tables where table_name = 'standing_scores'")
    if "://" in db:
        assert '"schema": "0001"' in (backup / "evalstore.json").read_text()
        assert store.sql("select has_table_privilege('public', 'leaderboard', 'select') as ok") == [{"ok": True}]
    evalstore.open(backup).copy(tmp_path / "restored.duckdb")
    restored = evalstore.open(tmp_path / "restored.duckdb")
    assert restored.check() == []
    expected = figures(leaderboards["qa@v1", "f1"])
    assert figures(saved_stores.leaderboard(restored, "qa@v1", "f1")) == list(map(pytest.approx, expected))


@pytest.mark.parametrize(
    "own", ["view es_scored_items", "table es_scored_items", "view es_item_truths", "table es_relations"]
)
def test_a_name_that_the_release_takes_is_refused(db, own):
    saved_stores.restore(saved_stores.FOLDER / "0001.jsonl", db)
    name = own.split()[1] if "://" in db else own.split()[1].upper()
    sample.execute(db, f"create {own.split()[0]} {name} as select 1 as one")
    with pytest.raises(evalstore.StoreError, match=f"your own table or view '{name}'"):
        evalstore.open(db).upgrade()
    with sample.connected(db) as connection:
        assert connection.execute(f"select * from {name}, alembic_version").fetchall() == [(1, "0001")]
    assert sample.names_in(Path.cwd()) == []


def test_a_later_upgrade_knows_its_own_views_by_the_record(filled, release):
    sample.execute(
        filled,
        "create view es_retired as select 1 as one; insert into es_relations values ('es_retired', true)",
        "create view scored_items as select 2 as mine",
    )
    release(ADD_COLUMN)
    (store := evalstore.open(filled)).upgrade()
    assert store.sql("select * from scored_items") == [{"mine": 2}]
    assert not store.sql("select * from information_schema.tables where table_name = 'es_retired'")


def test_the_newest_revision_is_the_declared_one_and_has_a_saved_store():
    assert ScriptDirectory(str(migrations.MIGRATIONS_FOLDER)).get_heads() == [schema.FORMAT]
    assert (saved_stores.FOLDER / f"{schema.FORMAT}.jsonl").exists(), "Run tests/upkeep/saved_stores.py."


def test_the_migrated_schema_is_the_declared_one(db, tmp_path, request):
    def described(session):
        inspector = sa.inspect(session.connection)
        columns = session.native.execute(
            "select table_name, column_name, data_type, is_nullable, collation_name from information_schema.columns"
            " where table_name like 'es%' order by table_name, ordinal_position"
        ).fetchall()
        kinds = ("pk_constraint", "unique_constraints", "foreign_keys", "indexes")
        return columns, [getattr(inspector, f"get_{kind}")(name) for name in schema.metadata.tables for kind in kinds]

    def migrated(session):
        migrations.migrate_tables(session)
        if "://" in db:
            assert compare_metadata(MigrationContext.configure(session.connection), schema.metadata) == []
        return described(session)

    def declared(session):
        schema.metadata.create_all(session.connection)
        return described(session)

    other = request.getfixturevalue("new_postgres")() if "://" in db else str(tmp_path / "declared.duckdb")
    assert Database(db).backend.create(migrated) == Database(other).backend.create(declared)


def test_an_upgrade_keeps_rows_and_users_views(filled, release):
    sample.execute(
        filled,
        "create view best as select dataset, run from leaderboard where rank = 1 and run like '%:1'",
        "create schema mine; create view mine.\"Best QA\" as select * from best where dataset = 'qa'",
        "comment on view best is 'Ours: 100%'",
    )
    if "://" in filled:
        sample.execute(filled, "grant select on leaderboard, best to public")
    store, before = evalstore.open(filled), sample.public_views(filled)
    mine = store.sql('select * from mine."Best QA" order by run')
    release(ADD_COLUMN)
    release("op.execute(\"update es_runs set remark = 'old'\")")
    if "://" in filled:
        for attempt in (store.datasets, lambda: store.rename("qa", "other")):
            with pytest.raises(evalstore.StoreError, match=r"too old.*evalstore upgrade"):
                attempt()
    (done,) = store.upgrade()
    assert int(done.new_schema) == int(done.old_schema) + 2
    assert sample.public_views(filled) == before
    assert store.sql('select * from mine."Best QA" order by run') == mine
    assert store.sql("select distinct remark from es_runs") == [{"remark": "old"}]
    assert store.check() == []
    assert store.upgrade().notes[0].startswith("No change")
    if "://" in filled:
        allowed = (
            "has_table_privilege('public', 'leaderboard', 'select') and has_table_privilege('public', 'best', 'select')"
        )
        kept = store.sql(f"select {allowed} as allowed, obj_description('best'::regclass) as remark")
        assert kept == [{"allowed": True, "remark": "Ours: 100%"}]
    else:
        assert sample.names_in(Path(filled).parent) == ["store.duckdb", f"store.duckdb.{done.old_schema}.backup"]
        assert sample.public_views(done.backup) == before


@pytest.mark.parametrize(
    ("own", "statement", "words"),
    [
        ("create view mine as select 1 as one", "op.execute('select * from nowhere')", "nowhere"),
        (
            "create view mine as select fingerprint from es_runs",
            "op.execute('alter table es_runs rename column fingerprint to print')",
            "Your own view .*mine",
        ),
    ],
)
def test_a_failed_upgrade_leaves_the_store_as_it_was(filled, release, monkeypatch, own, statement, words):
    sample.execute(filled, own)
    store, before = evalstore.open(filled), sample.tables(filled)
    release(ADD_COLUMN, "op.execute('delete from es_run_tags')")
    release(statement)
    with pytest.raises(evalstore.StoreError, match=words):
        store.upgrade()
    assert sample.names_in(Path.cwd()) == []
    monkeypatch.undo()
    assert sample.tables(filled) == before
    assert store.sql("select * from mine")
    assert store.check() == []


def test_a_materialized_view_is_named_beforehand(filled_postgres, release):
    sample.execute(filled_postgres, "create materialized view nightly as select * from leaderboard")
    release("raise AssertionError('the revisions must not start')")
    with pytest.raises(evalstore.StoreError, match="Your own materialized view nightly"):
        evalstore.open(filled_postgres).upgrade()


def test_a_corrected_metric_is_scored_again(filled, monkeypatch):
    store, before = evalstore.open(filled), sample.public_views(filled)
    wrong = "set value = 0.123 where metric_id in (select metric_id from es_metrics where name = 'em')"
    sample.execute(filled, f"update es_item_scores {wrong}", f"update es_run_scores {wrong}")

    def raised(metric):
        return metric and replace(metric, revision=1 + (metric.name == "em"), base=raised(metric.base))

    monkeypatch.setattr(TASKS["qa"], "metrics", [raised(metric) for metric in TASKS["qa"].metrics])
    assert "'em'" in store.check()[0].fault
    assert "em" in store.upgrade()[0].rescored
    assert sample.public_views(filled) | {"score_changes": []} == before
    assert store.sql("select distinct old_value, cause from score_changes") == [
        {"old_value": 0.123, "cause": "metric em"}
    ]
    assert store.check() == []


def test_an_old_export_is_migrated_as_it_is_copied(sample_file, db, release, tmp_path):
    evalstore.open(sample_file).export(tmp_path / "out")
    release(ADD_COLUMN, "op.execute(\"update es_runs set remark = 'old'\")")
    evalstore.open(tmp_path / "out").copy(db)
    assert evalstore.open(db).sql("select count(remark) as n from es_runs") == [{"n": 9}]


def test_a_newer_store_is_refused(filled):
    sample.execute(filled, "update alembic_version set version_num = '9999'")
    store = evalstore.open(filled)
    for attempt in (store.upgrade, store.check, lambda: store.rename("qa", "other")):
        with pytest.raises(evalstore.StoreError, match="This program is too old"):
            attempt()


def test_a_released_store_knows_its_own_truth_and_runs_again(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved_stores.restore(saved_stores.FOLDER / "0001.jsonl", db)
    store, date = evalstore.open(db), "2026-01-02T03:04:05.678901"
    store.upgrade()
    for dataset in sample.DATASETS:
        assert store.add_truth(dataset, store.export_truth(dataset)).notes[0].startswith("No change")
    for dataset, model, rows in [
        ("choice", "text", dict(zip("sabc", [sample.SECRET, "w", "B", "?"], strict=True))),
        ("ranking", "lists", {"s": [sample.SECRET], "a": ["d2", "d1"], "b": ["d9", "d3"]}),
    ]:
        assert not store.ingest(dataset, rows, model=model, date=date)[0].stored
