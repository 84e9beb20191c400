"""`sql` only reads, within its time, and holds no lock for a slow reader."""

import uuid
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import evalstore
from support import sample

ANYWHERE = [
    "drop view leaderboard",
    "select 1; drop view leaderboard",
    "commit; create table x (a int)",
    "with gone as (delete from es_run_tags returning *) select * from gone",
    "select * into x from runs",
    "explain analyze delete from es_run_tags",
    "copy (select 1) to '{folder}/out.csv'",
    "-- nothing",
    "selec 1",
]
ON_DUCKDB = [
    "select * from read_csv('{folder}/m.csv')",
    "select * from '{folder}/m.csv'",
    "select size from read_blob('{folder}/store.duckdb')",
    "from query('from read_blob(''{folder}/store.duckdb'')')",
    "with c as (copy (select 1) to '{folder}/store.duckdb.wal') select 1",
    "attach '{folder}/other.duckdb'",
    "set enable_external_access = true",
]
ON_POSTGRES = [
    "select pg_read_file('{folder}/m.csv')",
    "select pg_catalog.\"pg_read_file\" /* a /* b */ */ ('{folder}/m.csv')",
    "select ('{folder}/m.csv'::text).PG_READ_FILE",
    "select e'\\'', pg_advisory_lock(1), ''",
    "select $a$'$a$, pg_advisory_lock(1), ''",
    'select U&"pg_advisory_l\\006fck"(1)',
    "select lo_export(1, '{folder}/out.csv')",
    "select set_config('statement_timeout', '0', true)",
    "select query_to_xml('select 1', true, true, '')",
    "select * from pg_hba_file_rules",
    "select * from es_runs for update",
]
ENDLESS = "with recursive r (n) as (select 1 union all select n + 1 from r) select n from r"


def test_only_reading_is_allowed(filled, tmp_path):
    (tmp_path / "m.csv").write_text("a\n1\n")
    store, before, files = evalstore.open(filled), sample.tables(filled), set(tmp_path.iterdir())
    for query in ANYWHERE + (ON_POSTGRES if "://" in filled else ON_DUCKDB):
        with pytest.raises(evalstore.InputError):
            store.sql(query.format(folder=tmp_path))
            pytest.fail(query)
    assert (sample.tables(filled), set(tmp_path.iterdir())) == (before, files)


def test_text_in_a_query_is_only_text(filled):
    text = "pg_read_file(';'); 100% :x ? --"
    query = f"-- read_csv(\n(select $${text}$$ as a, random() < 2 as a, value from run_params limit 1); -- end"
    assert evalstore.open(filled).sql(query) == [{"a": text, "a_1": True, "value": sample.AWKWARD}]


def test_the_time_limit_covers_the_whole_query(filled):
    store = evalstore.open(filled)
    for query in (ENDLESS, f"select count(*) from ({ENDLESS}) e"):
        with pytest.raises(evalstore.InputError, match="time limit"), store.stream_sql(query, timeout=0.3) as (_, rows):
            sum(1 for _ in rows)


def test_rows_stream_and_a_slow_reader_holds_no_lock(filled):
    store, series = evalstore.open(filled), "select generate_series(1, {})" if "://" in filled else "from range({})"
    with store.stream_sql(series.format(10**12), timeout=600) as (_, rows):
        assert len(list(islice(rows, 5000))) == 5000
    with store.stream_sql(series.format(100_000)) as (_, rows):
        next(rows)
        sample.command(filled, "rename", "qa", "renamed")
        assert sum(1 for _ in rows) == 99_999


def test_the_documented_role_reads_and_cannot_write(filled_postgres, tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    script = "create role" + page.partition("```sql\ncreate role")[2].partition("```")[0]
    role, url = f"reader_{uuid.uuid4().hex}", urlsplit(filled_postgres)
    sample.execute(
        filled_postgres, script.replace("evals_reader", role).replace("database evals", f"database {url.path[1:]}")
    )
    try:
        reader = evalstore.open(url._replace(netloc=f"{role}:change-me@{url.netloc.rpartition('@')[2]}").geturl())
        assert len(reader.leaderboard("ranking", metric="ndcg@7")) == 1
        assert reader.sql("select count(*) as n from runs") == [{"n": 8}]
        assert len(reader.export(tmp_path / "out")) == 5
        with pytest.raises(evalstore.StoreError, match="permission denied"):
            reader.rename("qa", "other")
    finally:
        sample.execute(filled_postgres, f"drop owned by {role}", f"drop role {role}")
