"""Spark and DuckDB run the same view files, and must agree."""

import pytest

from spark.made_runs import MADE
from spark.twins import ONE_CLUSTER, every_metric, write

pytestmark = ONE_CLUSTER


@pytest.mark.parametrize("task", MADE)
def test_every_metric_equals_duckdbs_before_and_after_a_label_fix(twins, task):
    truth, runs, fix, options = MADE[task]()
    # The QA runs lack some items, without which there is no calibration error.
    defined = set(every_metric(task)) - ({"ece"} if task == "qa" else set())
    twins.both("add_truth", truth, task=task, normalizer="exact" if task == "ranking" else None)
    twins.both("rescore", metric=every_metric(task))
    twins.ingest([write(f"{model}.parquet", rows) for model, rows in runs.items()], **options)
    twins.assert_equal()
    assert twins.stored_metrics() >= defined
    assert not list(twins.outside.sql("select * from predictions"))

    twins.both("edit_truth", fix)
    assert [(row.value, row.pending) for row in twins.outside.leaderboard("d")] == [(None, True)] * 2
    twins.rescore()
    twins.assert_equal()
    assert twins.stored_metrics() >= defined
