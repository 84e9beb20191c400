"""Does everything to two stores: one that holds its predictions, and one whose predictions Spark scores."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalstore
from evalstore.tasks import TASKS

ONE_CLUSTER = pytest.mark.xdist_group("spark")


def write(path, rows, schema=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows, schema), path)
    return str(path)


def every_metric(task):
    names = (metric.name.replace("CLASS", "B") for metric in TASKS[task].metrics)
    return [name.replace("^K", "^2").replace("@K", "@2").replace("@N", "@2") for name in names]


class Twins:
    def __init__(self, spark, outside="outside.duckdb"):
        self.spark = spark
        self.inside, self.outside = evalstore.open(":memory:"), evalstore.open(outside)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.inside.close()
        self.outside.close()

    def both(self, method, *arguments, **options):
        return [getattr(store, method)("d", *arguments, **options) for store in (self.inside, self.outside)]

    def ingest(self, paths, dataset="d", **options):
        """Also holds the counts and the warnings equal."""
        expected = self.inside.ingest(dataset, paths, **options)
        found = self.outside.ingest(dataset, paths, spark=self.spark, **options)
        fields = ("run", "missing", "unknown", "invalid", "tied", "n")
        assert _cells(found, fields) == _cells(expected, fields)
        assert sorted(map(_without_examples, found.warnings)) == sorted(map(_without_examples, expected.warnings))
        return found

    def refusals(self, path, **options):
        messages = []
        for store, engine in ((self.inside, {}), (self.outside, {"spark": self.spark})):
            with pytest.raises(evalstore.InputError) as refused:
                store.ingest("d", path, **options, **engine)
            messages.append(str(refused.value))
        return messages

    def rescore(self, dataset="d", **options):
        self.inside.rescore(dataset, **options)
        return self.outside.rescore(dataset, spark=self.spark, **options)

    def assert_equal(self):
        """Every stored score of the newest version, and every item's."""
        for keys, values, view in (
            ("metric, run", "value, stderr, ci_low, ci_high, n, answered", "leaderboard"),
            ("metric, run, item", "value", "item_results"),
        ):
            query = f"select {keys}, {values} from {view} order by {keys}"
            expected, found = (
                [tuple(row.values()) for row in store.sql(query)] for store in (self.inside, self.outside)
            )
            assert expected
            assert found == [pytest.approx(row, abs=1e-9) for row in expected]

    def stored_metrics(self):
        return {row["metric"] for row in self.outside.sql("select metric from leaderboard where value is not null")}


def _cells(rows, fields):
    return [[getattr(row, field) for field in fields] for row in rows]


def _without_examples(warning):
    """Spark gives example ids in their sorted order, not in the file's."""
    return re.sub(r"'[^']*'", "ID", warning)
