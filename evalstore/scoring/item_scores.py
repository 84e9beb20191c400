"""Computes item scores from the metric views."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from evalstore.db.catalog import Run, Version
from evalstore.db.query import Query
from evalstore.db.schema import metadata
from evalstore.db.views import among
from evalstore.tasks.metric import Metric

# Keeps the memory of one statement bounded, however many runs there are.
ROWS_AT_ONCE = 4_000_000


SCORE_COLUMNS = "run_id, metric_id, item_truth_id, value, answered, bucket, weight"
NO_PARTS = "cast(null as double precision) as bucket, cast(null as double precision) as weight"


def scoped_query(version: Version, runs: Sequence[Run], except_those_of: int | None = None) -> Query:
    """A query that sees only these runs and this version's item truths, less those that another version has."""
    query = Query()
    of_dataset = f"dataset_id = {version.dataset.dataset_id}"
    of_runs = among("run_id", (run.run_id for run in runs))
    for name, table in metadata.tables.items():
        if "run_id" in table.columns and name not in ("es_item_scores", "es_run_scores"):
            query.narrow(name, of_runs)
        elif "dataset_id" in table.columns:
            query.narrow(name, of_dataset)
    members = f"select item_truth_id from es_version_items where version_id = {version.version_id}"
    if except_those_of is not None:
        members += f" except select item_truth_id from es_version_items where version_id = {except_those_of}"
    query.narrow("es_item_truths", f"{of_dataset} and item_truth_id in ({members})")
    return query


def select_item_scores(query: Query, metrics: Sequence[Metric], runs: Sequence[Run]) -> str:
    """A select of SCORE_COLUMNS for the query's scope. The metrics are item metrics that views define."""
    if cutoffs := sorted({metric.cutoff for metric in metrics if metric.cutoff and not metric.passes}):
        query.define(
            "es_cutoffs", " union all ".join(f"select cast({cutoff} as bigint) as cutoff" for cutoff in cutoffs)
        )
    samples = defaultdict(list)
    for metric in metrics:
        step = "pass" if metric.passes else "part" if metric.is_pooled else "mean"
        samples[step].append(_sample_scores(metric))
    for step, selects in samples.items():
        query.define(f"{step}_samples", "\nunion all\n".join(selects))
    means = "select run_id, metric_id, item_truth_id, value, answered, " + NO_PARTS
    repeated = any(run.most_samples > 1 for run in runs)
    reduced = {
        # The mean of one sample is that sample.
        "mean": f"{means} from mean_of_samples" if repeated else f"{means} from mean_samples where value is not null",
        "pass": f"{means} from pass_at_k",
        "part": f"select {SCORE_COLUMNS} from parts_of_samples",
    }
    return "\nunion all\n".join(reduced[step] for step in samples)


def _sample_scores(metric: Metric) -> str:
    source = metric.passes or metric
    columns = f"run_id, {metric.metric_id} as metric_id, item_truth_id, sample, answered"
    columns += f", cast({source.column} as double precision) as value"
    if metric.passes:
        columns += f", {metric.cutoff} as cutoff"
    if metric.is_pooled:
        columns += ", cast(bucket as double precision) as bucket, cast(weight as double precision) as weight"
    select = f"select {columns} from {source.view}"
    if source.origin == "logged":
        return f"{select} where metric_id = {source.metric_id}"
    return f"{select} where cutoff = {source.cutoff}" if source.cutoff else select


def batches(runs: Sequence[Run], items: int, share_of_predictions: float = 1) -> Iterator[list[Run]]:
    batch: list[Run] = []
    rows = 0.0
    for run in sorted(runs, key=lambda run: run.run_id):
        size = max(items, run.prediction_count * share_of_predictions)
        if batch and rows + size > ROWS_AT_ONCE:
            yield batch
            batch, rows = [], 0
        batch.append(run)
        rows += size
    if batch:
        yield batch


def item_metrics(metrics: Iterable[Metric]) -> list[Metric]:
    return list({metric.item_metric.metric_id: metric.item_metric for metric in metrics}.values())
