"""Compares a dataset's stored item scores with the views, and its run scores with the item scores."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from evalstore.db import catalog
from evalstore.db.catalog import Dataset, Run, Version
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.errors import counted, some
from evalstore.rows import FaultRow
from evalstore.scoring.item_scores import SCORE_COLUMNS, batches, item_metrics, scoped_query, select_item_scores
from evalstore.scoring.stored import Progress
from evalstore.scoring.summaries import STORED_FIELDS
from evalstore.tasks.metric import Metric
from evalstore.upkeep.derived_scores import ScoreInventory, can_recompute_in_sql, due_on, recoverable, summaries_of

# Engines add in different orders, and a copied store holds another engine's sums.
_TOLERANCE = 1e-9

_DIFFERING = f"""
    select distinct run_id, metric_id from (
        select 1 as side, {SCORE_COLUMNS} from computed_scores
        union all
        select -1, {SCORE_COLUMNS} from es_item_scores
        where {{stored}} and item_truth_id in (select item_truth_id from es_item_truths)
    ) both_sides
    group by run_id, metric_id, item_truth_id, answered, bucket
    having sum(side) <> 0 or count(*) <> 2 or count(weight) = 1
        or not max(value) - min(value) <= {_TOLERANCE} * (1 + abs(min(value)))
        or not max(weight) - min(weight) <= {_TOLERANCE}
"""


def faults(session: Session, dataset: Dataset, progress: Progress) -> Iterator[FaultRow]:
    inventory, versions = ScoreInventory(session, dataset), catalog.versions_of(session, dataset)
    if inventory.outdated:
        outdated = some(row.name for row in inventory.outdated)
        yield FaultRow(
            dataset.name, "metrics", f"Stored under another definition than this program's: {outdated}.", True
        )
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
    """`compared` has the last version that each run and metric was compared on, whose item truths are skipped here."""
    by_base: dict[int | None, list[Run]] = defaultdict(list)
    for run in runs:
        bases = {compared.get((run.run_id, metric.metric_id)) for metric in metrics}
        by_base[bases.pop() if len(bases) == 1 else None].append(run)
        compared.update({(run.run_id, metric.metric_id): version.version_id for metric in metrics})
    by_id, done = {metric.metric_id: metric for metric in metrics}, 0
    for base, alike in by_base.items():
        for batch in batches(alike, version.n * len(metrics)):
            progress(f"Checking {version.title}", done, len(runs))
            of_batch = {run.run_id: run for run in batch}
            query = scoped_query(version, batch, base)
            query.define("computed_scores", select_item_scores(query, metrics, batch))
            select = _DIFFERING.format(stored=f"{among('run_id', of_batch)} and {among('metric_id', by_id)}")
            yield from ((of_batch[run], by_id[metric]) for run, metric in sorted(session.rows(query.sql(select))))
            done += len(batch)


def _unlike_the_items(
    session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric]
) -> Iterator[tuple[Run, Metric, bool]]:
    """Also says whether the item scores no longer give any value."""
    wanted = summaries_of(session, version, runs, metrics)
    runs_by_id, metrics_by_id = {run.run_id: run for run in runs}, {metric.metric_id: metric for metric in metrics}
    for row in session.rows(
        f"select * from es_run_scores where version_id = {version.version_id} and {among('run_id', runs_by_id)}"
        f" and {among('metric_id', metrics_by_id)} order by run_id, metric_id"
    ):
        score = wanted[row.run_id, row.metric_id]
        if not all(_close(getattr(row, name), getattr(score, name)) for name in STORED_FIELDS):
            yield runs_by_id[row.run_id], metrics_by_id[row.metric_id], score.value is None and row.value is not None


def _close(stored: Any, wanted: Any) -> bool:
    if stored is None or wanted is None:
        return stored is wanted
    # A standard error is a square root, which enlarges rounding near zero.
    return math.isclose(stored, wanted, rel_tol=_TOLERANCE, abs_tol=10 * _TOLERANCE)
