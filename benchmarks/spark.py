"""Scores retrieval runs on a Spark cluster of two executors, with a driver of 1 GB, and checks one against DuckDB.

python benchmarks/spark.py                   20 runs of 1,000 queries and 1,000 documents: 20M rows
python benchmarks/spark.py --shape lists     the same documents as ranked lists, which Python reads
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import evalstore
from evalstore.spark import require_extra

QUERIES, DEPTH = 1000, 1000


def make_runs(folder: Path, runs: int, shape: str) -> None:
    import duckdb

    rows = f"""select format('r{{:03d}}', r) as run, 'q' || q as query_id, 'd' || (q * 7919 + d) as doc_id,
        hash(r, q, d) % 100000 / 100000 + (d < 5)::int * r / {runs} as score
        from range({runs}) a(r), range({QUERIES}) b(q), range({DEPTH}) c(d)"""
    if shape == "lists":
        rows = f"select run, query_id, list(doc_id order by score desc) as ranked from ({rows}) group by all"
    duckdb.execute(f"copy ({rows}) to '{folder}' (format parquet, partition_by (run))")


def judgments(query: int, grades: list[int]) -> dict[str, object]:
    return {"id": f"q{query}", "relevant": {f"d{query * 7919 + doc}": grade for doc, grade in enumerate(grades)}}


def difference_from_duckdb(store: evalstore.Store, truth: list[dict[str, object]], folder: Path) -> float:
    """The largest, over the first run's scores on every query and metric."""
    scores = "select value from item_results_all where model = 'r000' and truth = 'v1' order by metric, item"
    with evalstore.open(":memory:") as inside:
        inside.add_truth("search", truth)
        (file,) = (folder / "run=r000").iterdir()
        inside.ingest("search", file, model="r000")
        return float(
            max(abs(a["value"] - b["value"]) for a, b in zip(store.sql(scores), inside.sql(scores), strict=True))
        )


def tasks_by_executor(events: Path) -> tuple[Counter[str], Counter[str]]:
    """Tasks that succeeded, and their milliseconds of processor time in Java, from Spark's event log."""
    tasks: Counter[str] = Counter()
    spent: Counter[str] = Counter()
    for line in next(file for file in events.iterdir() if not file.name.startswith(".")).open():
        event = json.loads(line)
        if event["Event"] == "SparkListenerTaskEnd" and event["Task End Reason"]["Reason"] == "Success":
            executor = event["Task Info"]["Executor ID"]
            tasks[executor] += 1
            spent[executor] += event["Task Metrics"]["Executor CPU Time"] // 1_000_000
    return tasks, spent


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - start:.1f} s (load average {os.getloadavg()[0]:.1f})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--shape", choices=["rows", "lists"], default="rows")
    given = parser.parse_args()
    require_extra()
    import pyspark

    from evalstore.spark.session import started

    os.environ["PYSPARK_SUBMIT_ARGS"] = "--driver-memory 1g pyspark-shell"
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": pyspark.__path__[0], "SPARK_SCALA_VERSION": "2.13"}
    with tempfile.TemporaryDirectory() as scratch:
        folder, events = Path(scratch, "runs"), Path(scratch, "events")
        events.mkdir()
        # In another process, so that this one's peak memory is the driver's alone.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(make_runs, folder, given.runs, given.shape).result()
        size = sum(file.stat().st_size for file in folder.rglob("*.parquet"))
        print(f"{given.runs * QUERIES * DEPTH:,} documents in {given.runs} runs, {size / 1e6:.0f} MB of Parquet")

        store = evalstore.open(Path(scratch, "store.duckdb"))
        truth = [judgments(query, [3, 2, 1, 1, 0, 0, 0, 1]) for query in range(QUERIES)]
        store.add_truth("search", truth)
        settings = {
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": events.as_uri(),
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
        }
        with started("local-cluster[2,1,1024]", settings) as spark:
            print(f"Spark {spark.version}, driver memory {spark.conf.get('spark.driver.memory')}")
            with timed("ingest"):
                store.ingest("search", folder, spark=spark)
            store.edit_truth("search", [judgments(query, [0, 2, 3]) for query in range(30)])
            with timed("rescore after a fix of 30 queries"):
                store.rescore("search", spark=spark)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print(f"peak memory of the driver's Python: {peak:.0f} MB")
        print(f"store: {Path(store.location).stat().st_size / 1e6:.1f} MB")

        tasks, spent = tasks_by_executor(events)
        for executor in sorted(tasks):
            print(f"executor {executor}: {tasks[executor]:,} tasks, {spent[executor] / 1000:.0f} s of processor time")
        difference = difference_from_duckdb(store, truth, folder)
        print(f"largest difference from DuckDB: {difference:.1e}")
    if len(tasks) < 2 or difference > 1e-9:
        sys.exit("Failed: both executors must take tasks, and the scores must equal DuckDB's.")


if __name__ == "__main__":
    main()
