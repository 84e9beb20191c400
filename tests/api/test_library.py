"""The Python interface itself: what it takes, what it returns, and what it leaves alone."""

import inspect
import subprocess
import sys

import pandas
import polars
import pyarrow
import pytest

import evalstore

TRUTH = [{"id": "a", "answers": ["Paris"]}, {"id": "b", "answers": ["New York"]}]
ROWS = [{"id": "a", "answer": "Paris"}, {"id": "b", "answer": "York"}]


@pytest.mark.parametrize(
    "form", [list, iter, pandas.DataFrame, polars.DataFrame, pyarrow.Table.from_pylist], ids=lambda form: form.__name__
)
def test_truth_and_predictions_may_be_in_memory(form):
    (row,) = evalstore.score(form(TRUTH), form(ROWS), task="qa")
    assert (row.model, row.metric, row.value) == ("model", "f1", pytest.approx(5 / 6))


def test_paths_and_lists_of_paths(tmp_path):
    pandas.DataFrame(TRUTH).to_parquet(tmp_path / "truth.parquet")
    for name in ("one", "two"):
        pandas.DataFrame(ROWS).to_csv(tmp_path / f"{name}.csv", index=False)
    rows = evalstore.score(tmp_path / "truth.parquet", sorted(tmp_path.glob("*.csv")), metric="em")
    assert [(row.model, row.rank, row.value) for row in rows] == [("one", 1, 0.5), ("two", 1, 0.5)]


def test_results_convert_and_display():
    rows = evalstore.score(TRUTH, {"a": "Paris"}, task="qa", model="<b>$x$</b>")
    assert rows[0]["value"] == rows[0].value == rows.to_dicts()[0]["value"] == rows.to_pandas()["value"][0] == 0.5
    assert list(rows[:0].to_pandas().columns) == list(rows.fields)
    page = rows._repr_html_()
    assert "<td>&lt;b&gt;$x$&lt;/b&gt;</td>" in page
    assert "1 missing" in page


def test_it_prints_nothing_and_imports_no_data_frame_library(tmp_path):
    program = f"""
import sys, evalstore
with evalstore.open("evals.duckdb") as store:
    store.add_truth("d", {TRUTH}, task="qa")
    assert store.ingest("d", {{"a": "x", "unknown": "y"}}, model="m").warnings
    store.leaderboard("d", significance=True)
assert not {{"pandas", "polars", "pyarrow", "pyspark", "matplotlib", "rich", "typer"}} & set(sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-W", "ignore::UserWarning", "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_each_warning_is_raised_once_at_the_callers_line():
    class Nightly(evalstore.Store):
        def submit(self, predictions):
            return self.ingest("d", predictions, model="nightly")

    with Nightly(":memory:") as store, pytest.warns(evalstore.EvalstoreWarning) as raised:
        store.add_truth("d", TRUTH, task="qa")
        texts = store.ingest("d", {"a": "Paris"}, model="m").warnings + store.submit({"b": "York"}).warnings
    assert [(str(each.message), each.filename) for each in raised] == [(text, __file__) for text in texts]
    assert len(texts) == 2


def test_an_idle_store_blocks_no_writer(tmp_path):
    store = evalstore.open(tmp_path / "evals.duckdb")
    store.add_truth("d", TRUTH, task="qa")
    assert not store.leaderboard("d")
    program = "import evalstore; evalstore.open('evals.duckdb', wait=0).ingest('d', {'a': 'Paris'}, model='nightly')"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert store.leaderboard("d")[0].model == "nightly"


def test_errors_share_a_base(tmp_path):
    store = evalstore.open(tmp_path / "evals.duckdb")
    with pytest.raises(evalstore.StoreError) as missing:
        store.datasets()
    with pytest.raises(evalstore.InputError, match="model") as unnamed:
        store.add_truth("d", TRUTH, task="qa")
        store.ingest("d", ROWS)
    assert all(isinstance(caught.value, evalstore.EvalstoreError) for caught in (missing, unnamed))


def test_every_method_is_documented():
    methods = {name: method for name, method in inspect.getmembers(evalstore.Store, callable) if name[0] != "_"}
    assert {"add_truth", "ingest", "leaderboard"} <= set(methods)
    assert [name for name, method in methods.items() if not method.__doc__] == []
