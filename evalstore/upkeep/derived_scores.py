"""Finds which scores a dataset stores, and stores them again.

The views can remake a built-in or logged metric's item scores for a run whose predictions are in the store. All other
item scores are kept like facts, and only their summaries are made again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from evalstore.db import catalog
from evalstore.db.catalog import Dataset, Run, Version
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.errors import InputError
from evalstore.scoring import stored
from evalstore.scoring.metric_catalog import MetricCatalog
from evalstore.scoring.slicing import WHOLE
from evalstore.scoring.summaries import Score, ScoreSource, computed_scores
from evalstore.tasks.metric import Metric

Group: TypeAlias = tuple[list[Metric], list[Run]]

_REPEATED_COLUMNS = ("lower_is_better", "has_item_values", "has_answer", "cutoff")


def can_recompute_in_sql(run: Run, metric: Metric) -> bool:
    return run.location is None and not metric.is_custom


def due_on(version: Version, runs: Sequence[Run]) -> list[Run]:
    """A run is scored on the version that it answers, and on each that has been the newest since its ingest."""
    key = version.version_id
    return [run for run in runs if run.location is None and (key == run.version_id or key >= run.newest_version_id)]


class ScoreInventory:
    """The run scores of a dataset, as they were when this was made."""

    def __init__(self, session: Session, dataset: Dataset) -> None:
        self.metric_catalog = MetricCatalog(session, dataset)
        self.runs = catalog.runs_of(session, dataset, with_retracted=True)
        self.metrics: dict[int, Metric] = {}
        self.outdated: list[Any] = []  # rows of `es_metrics` that this program defines otherwise, or not at all
        self._kept: set[str] = set()
        for row in session.rows(f"select * from es_metrics where dataset_id = {dataset.dataset_id} order by metric_id"):
            if row.is_kept:
                self._kept.add(row.name)
            metric = self._metric_of(row)
            if metric and _describes(row, metric):
                self.metrics[row.metric_id] = metric
            elif row.is_current:
                self.outdated.append(row)
        self._metric_ids: dict[tuple[int, int], set[int]] = defaultdict(set)
        version_ids = [version.version_id for version in catalog.versions_of(session, dataset)]
        self._newest = max(version_ids, default=0)
        select = f"select version_id, run_id, metric_id from es_run_scores where {among('version_id', version_ids)}"
        for version_id, run_id, metric_id in session.rows(select):
            self._metric_ids[version_id, run_id].add(metric_id)

    def groups(self, version: Version, wanted: Callable[[Run, Metric], bool] = lambda *_: True) -> list[Group]:
        """The runs, in groups that have the same metrics stored on the version."""
        groups: dict[tuple[int, ...], list[Run]] = defaultdict(list)
        for run in self.runs:
            inventory = self._metric_ids[version.version_id, run.run_id].intersection(self.metrics)
            groups[tuple(sorted(key for key in inventory if wanted(run, self.metrics[key])))].append(run)
        return [([self.metrics[key] for key in keys], runs) for keys, runs in groups.items() if keys]

    def lacking_defaults(self, version: Version, run: Run) -> list[Metric]:
        inventory = {
            self.metrics[key].name
            for key in self._metric_ids[version.version_id, run.run_id].intersection(self.metrics)
        }
        if version.version_id != self._newest:
            # A metric is kept from the version that was the newest when it was asked for.
            inventory |= self._kept
        lacking = (
            self.metric_catalog.find(name)
            for name in self.metric_catalog.default_names(run, version)
            if name not in inventory
        )
        return [metric for metric in lacking if not metric.is_custom]

    def current_form(self, name: str) -> Metric | None:
        try:
            metric = self.metric_catalog.find(name)
        except InputError:
            return None
        return None if metric.is_custom else metric

    def _metric_of(self, row: Any) -> Metric | None:
        if row.origin not in ("sql", "python"):
            return self.current_form(row.name)
        own = {name: getattr(row, name) for name in ("name", "origin", "revision", "lower_is_better", "metric_id")}
        return Metric(label=row.name, description="", range=None, **own)


def _describes(row: Any, metric: Metric) -> bool:
    same_ids = (metric.metric_id, metric.item_metric.metric_id) == (row.metric_id, row.item_metric_id)
    return same_ids and all(getattr(row, name) == getattr(metric, name) for name in _REPEATED_COLUMNS)


def summaries_of(
    session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric]
) -> Mapping[tuple[int, int], Score]:
    """By run id and metric id, from the stored item scores alone."""
    source = ScoreSource(session, version)
    source.assume_stored(runs, metrics)
    return computed_scores(source, runs, metrics, WHOLE)[None]


def recoverable(session: Session, inventory: ScoreInventory, version: Version) -> Iterator[tuple[Run, list[Metric]]]:
    """Runs scored outside the store that have lost run scores on their own version, but not the item scores."""
    for run in inventory.runs:
        if run.location is not None and run.version_id == version.version_id:
            lacking = [
                metric for metric in inventory.lacking_defaults(version, run) if metric.metric_id in inventory.metrics
            ]
            scores = summaries_of(session, version, [run], lacking) if lacking else {}
            if any(m.summary != "size" and scores[run.run_id, m.metric_id].value is not None for m in lacking):
                yield run, lacking


def delete_run_scores(session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
    session.execute(
        f"delete from es_run_scores where version_id = {version.version_id}"
        f" and {among('run_id', (r.run_id for r in runs))} and {among('metric_id', (m.metric_id for m in metrics))}"
    )


def score_again(
    session: Session, inventory: ScoreInventory, versions: Sequence[Version], progress: stored.Progress
) -> None:
    """Remakes from the views whichever of the inventory scores they can."""
    internal = [run for run in inventory.runs if run.location is None]
    stored.forget(session, internal, [metric for metric in inventory.metrics.values() if not metric.is_custom])
    for version in versions:
        for metrics, runs in inventory.groups(version, can_recompute_in_sql):
            stored.store(session, version, runs, metrics, progress)


def renew_outdated(session: Session, dataset: Dataset, progress: stored.Progress) -> list[str]:
    """Scores again with each metric whose definition has been corrected, and returns their names."""
    inventory = ScoreInventory(session, dataset)
    internal = among("run_id", (run.run_id for run in inventory.runs if run.location is None))
    inventory.metrics = {}
    for row in inventory.outdated:
        metric = inventory.current_form(row.name)
        if metric is None:
            session.execute(f"update es_metrics set is_current = false where metric_id = {row.metric_id}")
            continue
        metric = inventory.metrics[row.metric_id] = inventory.metric_catalog.register(metric)
        values = {name: getattr(metric, name) for name in _REPEATED_COLUMNS}
        values["item_metric_id"] = metric.item_metric.metric_id
        changes = ", ".join(f"{name} = :{name}" for name in values)
        session.execute(f"update es_metrics set {changes} where metric_id = {metric.metric_id}", **values)
        # A run scored elsewhere keeps its item scores, but is pending where they followed the old definition.
        pending = internal if row.item_metric_id == metric.item_metric.metric_id else "true"
        session.execute(f"delete from es_item_scores where metric_id = {row.metric_id} and {internal}")
        session.execute(f"delete from es_run_scores where metric_id = {row.metric_id} and {pending}")
    if inventory.metrics:
        score_again(session, inventory, catalog.versions_of(session, dataset), progress)
    return [metric.name for metric in inventory.metrics.values()]
