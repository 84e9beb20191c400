"""Compares a dataset's stored item scores with the views, and its run scores with the item scores."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from evalstore.db import catalog, schema
from evalstore.db.catalog import Dataset, Run, Version
from evalstore.db.query import select_all
from evalstore.db.session import Session
from evalstore.errors import counted, some
from evalstore.rows import FaultRow
from evalstore.runs import asked_items
from evalstore.scoring.exclusions import Exclusions
from evalstore.scoring.item_scores import (
    batches,
    define_computed_scores,
    item_metrics,
    rows_of,
    scoped_query,
)
from evalstore.scoring.stored import Progress, due_on
from evalstore.scoring.summaries import STORED_FIELDS
from evalstore.tasks.metric import Metric
from evalstore.upkeep.derived_scores import ScoreInventory, can_recompute_in_sql, recoverable, summaries_of

# Engines add in different orders, and a copied store holds another engine's sums.
_TOLERANCE = 1e-9


def faults(session: Session, dataset: Dataset, progress: Progress) -> Iterator[FaultRow]:
    """Finds the dataset's stored scores that are wrong, lost or made under an older definition."""
    inventory, versions = ScoreInventory(session, dataset), catalog.versions_of(session, dataset)
    if inventory.outdated:
        outdated = some(row.name for row in inventory.outdated)
        yield FaultRow(
            dataset.name, "metrics", f"Stored under another definition than this program's: {outdated}.", True
        )
    if misrecorded := [run.name for run in asked_items.misrecorded(session, dataset, inventory.runs)]:
        fault = f"The items recorded as asked are not those of the predictions: {some(misrecorded)}."
        yield FaultRow(dataset.name, "predictions", fault, True)
    compared: dict[tuple[int, int], int] = {}
    for version in versions:
        found: dict[tuple[str, bool], list[tuple[Run, Metric]]] = defaultdict(list)
        for metrics, runs in inventory.groups(version, can_recompute_in_sql):
            found["Item scores differ from the views", True] += _unlike_the_views(
                session, version, runs, item_metrics(metrics), compared, progress
            )
        for metrics, runs in inventory.groups(version):
            for run, metric, is_lost in _unlike_the_items(session, version, runs, metrics):
                if is_lost and not can_recompute_in_sql(run, metric):
                    how = "--engine spark" if run.location else "--metric MODULE:FUNCTION"
                    by_sql = run.location is None and metric.origin == "sql"
                    advice = f"`rescore {version.title} --rebuild{'' if by_sql else f' {how}'}` makes them again"
                    found[f"Item scores are lost or repeated ({advice})", by_sql].append((run, metric))
                else:
                    found["Run scores differ from their item scores", True].append((run, metric))
        lacking = [
            (run, inventory.lacking_defaults(version, run))
            for run in due_on(version, inventory.runs)
            if not inventory.outdated
        ]
        for run, metrics in (*lacking, *recoverable(session, inventory, version)):
            found["Default scores are not stored", True] += [(run, metric) for metric in metrics]
        for (what, mendable), pairs in found.items():
            if pairs:
                names, metric_names = {run.name: 0 for run, _ in pairs}, {metric.name: 0 for _, metric in pairs}
                fault = f"{what}: {some(metric_names)} of {counted(len(names), 'run')} ({some(names)})."
                yield FaultRow(dataset.name, f"scores on {version.label}", fault, mendable)


def _unlike_the_views(
    session: Session,
    version: Version,
    runs: Sequence[Run],
    metrics: Sequence[Metric],
    compared: dict[tuple[int, int], int],
    progress: Progress,
) -> Iterator[tuple[Run, Metric]]:
    """Finds the runs and metrics whose stored item scores are not what the views give.

    `compared` has the last version that each was compared on, whose item truths are skipped here.
    """
    by_base: dict[int | None, list[Run]] = defaultdict(list)
    for run in runs:
        bases = {compared.get((run.run_id, metric.metric_id)) for metric in metrics}
        by_base[bases.pop() if len(bases) == 1 else None].append(run)
        compared.update({(run.run_id, metric.metric_id): version.version_id for metric in metrics})
    by_id, done = {metric.metric_id: metric for metric in metrics}, 0
    exclusions = Exclusions(session, version)
    for base, alike in by_base.items():
        for batch in batches(alike, version.n * len(metrics)):
            progress(f"Checking {version.title}", done, len(runs))
            of_batch = {run.run_id: run for run in batch}
            query = scoped_query(version, batch, base)
            asked = exclusions.only_asked(query, batch, define_computed_scores(query, metrics, batch))
            query.define("due_scores", sa.select(asked))
            table = schema.item_scores
            in_scope = table.c.item_truth_id.in_(sa.select(schema.item_truths.c.item_truth_id))
            query.define("stored_scores", sa.select(table).where(rows_of(table, batch, metrics), in_scope))
            differing = sorted(session.rows(query.statement(select_all("differing_scores"))))
            yield from ((of_batch[run_id], by_id[metric_id]) for run_id, metric_id in differing)
            done += len(batch)


def _unlike_the_items(
    session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric]
) -> Iterator[tuple[Run, Metric, bool]]:
    """Finds the run scores that are not what their item scores give, and says whether those give no value at all."""
    wanted = summaries_of(session, version, runs, metrics)
    runs_by_id, metrics_by_id = {run.run_id: run for run in runs}, {metric.metric_id: metric for metric in metrics}
    table = schema.run_scores
    select = sa.select(table).where(rows_of(table, runs, metrics, version_id=version.version_id))
    for row in session.rows(select.order_by(table.c.run_id, table.c.metric_id)):
        score = wanted[row.run_id, row.metric_id]
        if not all(_close(getattr(row, name), getattr(score, name)) for name in STORED_FIELDS):
            yield runs_by_id[row.run_id], metrics_by_id[row.metric_id], score.value is None and row.value is not None


def _close(stored: Any, wanted: Any) -> bool:
    if stored is None or wanted is None:
        return stored is wanted
    if isinstance(stored, int):
        return bool(stored == wanted)
    # A standard error is a square root, which enlarges rounding near zero.
    return math.isclose(stored, wanted, rel_tol=_TOLERANCE, abs_tol=10 * _TOLERANCE)
