"""Times natural joins of the public views on DuckDB and on PostgreSQL, through a plain client with default settings.

python benchmarks/joins.py DATA_FOLDER POSTGRES_URL [RUNS]

The store holds MedMCQA's development set, on two versions. Its runs are a published one with some answers redrawn.
"""

import gzip
import json
import random
import sys
import tempfile
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import duckdb
import psycopg

import evalstore

ITEM, RUN_ITEM = "using (dataset, truth, item)", "using (dataset, run, item)"
JOINS = {
    "results, tags": f"select run, t.value, avg(r.value) from item_results r join item_tags t {ITEM}"
    " where metric = 'accuracy' and name = 'subject_name' group by 1, 2",
    "results, predictions": f"select prediction, avg(value) from item_results join predictions {RUN_ITEM}"
    " where metric = 'accuracy' and rank = 1 group by 1",
    "results, predictions, golds": f"select answer, prediction, count(*) from item_results join predictions {RUN_ITEM}"
    f" join truth_answers {ITEM} where metric = 'accuracy' and rank = 1 and grade = 1 and value = 0 group by 1, 2",
    "one run's errors": f"select item, input, prediction from item_results join predictions {RUN_ITEM}"
    f" join truth_items {ITEM} where dataset = 'medmcqa' and run = 'm0:1' and metric = 'accuracy' and value = 0",
    "two runs": "select count(*) from item_results a join item_results b using (dataset, truth, metric, item)"
    " where a.run = 'm0:1' and b.run = 'm1:1' and metric = 'accuracy' and a.value > b.value",
    "two versions": "select run, count(*) from item_results_all a join item_results_all b"
    " using (dataset, metric, run, item) where a.truth = 'v1' and b.truth = 'v2' and a.value <> b.value group by 1",
    "items, answers, tags": f"select value, answer, count(*) from truth_items join truth_answers {ITEM}"
    f" join item_tags {ITEM} where grade = 1 and name = 'subject_name' group by 1, 2",
    "leaders' results": "select run, avg(r.value) from leaderboard join item_results r"
    " using (dataset, truth, metric, run) where rank <= 3 and metric = 'accuracy' group by 1",
    "predictions, answers": "select run, count(*) from predictions join truth_answers using (dataset, item)"
    " where truth = 'v2' and grade = 1 and rank = 1 and prediction = answer group by 1",
    "results, parameters": "select p.value, avg(r.value) from item_results r join run_params p using (dataset, run)"
    " where metric = 'accuracy' group by 1",
    "run_items, tags": f"select t.value, status, avg(r.value) from run_items r join item_tags t {ITEM}"
    " where name = 'subject_name' group by 1, 2",
    "run_items of two runs": f"select item, a.prediction, b.prediction from run_items a join run_items b {ITEM}"
    " where a.run = 'm0:1' and b.run = 'm1:1' and a.value > b.value",
    "head_to_head of two runs": "select * from head_to_head where run_a = 'm0:1' and run_b = 'm1:1'",
}


def fill(store, data, runs):
    store.add_truth("medmcqa", data / "medmcqa" / "dev.json.gz")
    with gzip.open(data / "medmcqa" / "runs" / "gpt4_cot.jsonl.gz", "rt") as file:
        store.ingest("medmcqa", [json.loads(line) for line in file], model="gpt4")
    given, draw = store.items("medmcqa", "gpt4"), random.Random(0)
    for number in range(runs - 1):
        rows = [
            {
                "id": row.item,
                "answer": row.prediction if row.status == "answered" and draw.random() < 0.9 else draw.choice("ABCD"),
            }
            for row in given
        ]
        store.ingest("medmcqa", rows, model=f"m{number % 4}", params={"prompt": number % 3})
    store.edit_truth("medmcqa", [{"id": row.item, "answer": "A"} for row in given[:20] if row.truth_answer != "A"])


def seconds(connection, query):
    """The best of three, or of fewer for a slow query."""
    times = []
    while len(times) < 3 and sum(times) < 2:
        began = time.perf_counter()
        try:
            connection.execute(query).fetchall()
        except psycopg.errors.QueryCanceled:
            return float("inf")
        times.append(time.perf_counter() - began)
    return min(times)


def compare(path, url):
    print("| Join | DuckDB | PostgreSQL | Ratio |\n|---|---|---|---|")
    with duckdb.connect(path, read_only=True) as duck, psycopg.connect(url, autocommit=True) as postgres:
        postgres.prepare_threshold = None
        postgres.execute("set statement_timeout = '10s'")
        for name, query in JOINS.items():
            first, second = seconds(duck, query), seconds(postgres, query)
            print(f"| {name} | {first:.2f} s | {second:.2f} s | {second / first:.1f} |", flush=True)


if __name__ == "__main__":
    name = f"evalstore_joins_{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory() as folder, psycopg.connect(sys.argv[2], autocommit=True) as server:
        server.execute(f"create database {name}")
        try:
            path, url = f"{folder}/store.duckdb", urlsplit(sys.argv[2])._replace(path=f"/{name}").geturl()
            with evalstore.open(url) as store:
                fill(store, Path(sys.argv[1]), int(sys.argv[3]) if sys.argv[3:] else 20)
                store.copy(path)
            compare(path, url)
        finally:
            server.execute(f"drop database {name} with (force)")
