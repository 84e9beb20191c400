"""Plans what Spark must score, has it scored while the store is free, and stores the result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from evalstore.db import catalog
from evalstore.db.catalog import Run, Version
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.errors import InputError
from evalstore.scoring import stored
from evalstore.scoring.item_scores import item_metrics, scoped_query
from evalstore.scoring.metric_catalog import MetricCatalog
from evalstore.spark import tables
from evalstore.spark.item_scores import Spool, item_scores
from evalstore.spark.reading import Reading
from evalstore.spark.workspace import Workspace
from evalstore.tasks.metric import Metric


class Job(Struct):
    """Item scores on the item truths of a version that `base`, on which they are already scored, lacks."""

    version: Version
    base: int | None
    runs: list[Run]
    metrics: list[Metric]
    truth: dict[str, Sequence[Sequence[Any]]]


class TruthSeen:
    """Versions never change, except by a purge. This notices one that came while the store was free."""

    def __init__(self, session: Session, version: Version) -> None:
        self._version = version
        self.versions = catalog.versions_of(session, version.dataset)
        self._item_truths = self._read_item_truths(session)

    def require_unchanged(self, session: Session) -> None:
        dataset = self._version.dataset
        if (
            catalog.dataset_if_any(session, dataset.name) != dataset
            or catalog.versions_of(session, dataset)[: len(self.versions)] != self.versions
            or self._read_item_truths(session)[: len(self._item_truths)] != self._item_truths
        ):
            raise InputError(f"{dataset.name} was purged or renamed while Spark worked. Run the command again.")

    def warnings(self, session: Session) -> list[str]:
        newest = catalog.versions_of(session, self._version.dataset)[-1]
        if newest in self.versions:
            return []
        return [
            f"{newest.title} was added while Spark worked, and these runs are pending on it. "
            f"Run: evalstore rescore {newest.title} --engine spark"
        ]

    def _read_item_truths(self, session: Session) -> list[str]:
        of_dataset = f"dataset_id = {self._version.dataset.dataset_id}"
        return session.column(f"select digest from es_item_truths where {of_dataset} order by item_truth_id")


class Plan:
    """Each run's default metrics and the `wanted` ones, on each of the versions."""

    def __init__(
        self,
        session: Session,
        versions: Sequence[Version],
        runs: Sequence[Run],
        wanted: Sequence[object] = (),
        *,
        afresh: bool,
    ) -> None:
        """`afresh` disregards stored scores."""
        self._jobs: list[Job] = []
        self._summaries: list[tuple[Version, list[Run], list[Metric]]] = []
        self._truths: dict[tuple[int, int | None], dict[str, Sequence[Sequence[Any]]]] = {}
        self._scored_on: dict[tuple[int, int], set[int]] = defaultdict(set)
        if not afresh:
            of_runs = among("run_id", (run.run_id for run in runs))
            select = f"select run_id, metric_id, version_id from es_run_scores where {of_runs}"
            for run_id, metric_id, version_id in session.rows(select):
                self._scored_on[run_id, metric_id].add(version_id)
        metric_catalog = MetricCatalog(session, versions[0].dataset)
        for version in dict.fromkeys(versions):
            by_defaults = defaultdict(list)
            for run in runs:
                by_defaults[metric_catalog.default_names(run, version)].append(run)
            for names, alike in by_defaults.items():
                metrics = [metric for metric in map(metric_catalog.find, (*names, *wanted)) if not metric.is_custom]
                self._summaries.append((version, alike, metrics))
                self._add_jobs(session, version, alike, item_metrics(metrics))

    @property
    def runs_to_read(self) -> list[Run]:
        return list({run.run_id: run for job in self._jobs for run in job.runs}.values())

    @property
    def normalizers(self) -> list[str]:
        return sorted({job.version.settings.normalizer or "" for job in self._jobs} - {""})

    def score(
        self,
        workspace: Workspace,
        reading: Reading,
        item_ids: Mapping[int, Mapping[str, int]],
        spool: Spool,
        progress: stored.Progress,
    ) -> None:
        for number, job in enumerate(self._jobs):
            progress("Scoring on Spark", number, len(self._jobs))
            for batch in item_scores(workspace, reading, job.runs, job.metrics, job.truth, item_ids):
                spool.write(number, batch)

    def store(self, session: Session, spool: Spool, stored_as: Mapping[int, Run], progress: stored.Progress) -> None:
        """`stored_as` gives the store's run for each planned run's id. The scores of any other are dropped."""
        if not self._summaries:
            return
        metric_catalog = MetricCatalog(session, self._summaries[0][0].dataset)
        for number, job in enumerate(self._jobs):
            progress("Storing", number, len(self._jobs))
            metric_ids = {metric.metric_id: metric_catalog.register(metric).metric_id for metric in job.metrics}
            run_ids = {run.run_id: stored_as[run.run_id].run_id for run in job.runs if run.run_id in stored_as}
            # Another version, or another command meanwhile, may have scored some of these item truths.
            item_truths = scoped_query(job.version, [], job.base).sql("select item_truth_id from es_item_truths")
            session.execute(
                f"delete from es_item_scores where {among('run_id', run_ids.values())}"
                f" and {among('metric_id', metric_ids.values())} and item_truth_id in ({item_truths})"
            )
            for batch in spool.read(number):
                if len(run_ids) < len(job.runs):
                    kept = [row for row, run_id in enumerate(batch["run_id"]) if run_id in run_ids]
                    batch = {name: [values[row] for row in kept] for name, values in batch.items()}
                batch["run_id"] = list(map(run_ids.__getitem__, batch["run_id"]))
                batch["metric_id"] = list(map(metric_ids.__getitem__, batch["metric_id"]))
                session.load("es_item_scores", batch)
        for version, runs, metrics in self._summaries:
            if own := [stored_as[run.run_id] for run in runs if run.run_id in stored_as]:
                stored.store_summaries(session, version, own, [metric_catalog.register(metric) for metric in metrics])

    def _add_jobs(self, session: Session, version: Version, runs: Sequence[Run], metrics: Sequence[Metric]) -> None:
        groups: dict[tuple[int | None, tuple[int, ...]], list[Run]] = defaultdict(list)
        for run in runs:
            by_base = defaultdict(list)
            for index, metric in enumerate(metrics):
                scored_on = self._scored_on[run.run_id, metric.metric_id]
                if version.version_id not in scored_on:
                    by_base[max(scored_on, default=None)].append(index)
                    scored_on.add(version.version_id)
            for base, indexes in by_base.items():
                groups[base, tuple(indexes)].append(run)
        for (base, chosen), some_runs in groups.items():
            truth = self._truth(session, version, base)
            if truth["es_item_truths"]:
                self._jobs.append(Job(version, base, some_runs, [metrics[index] for index in chosen], truth))

    def _truth(self, session: Session, version: Version, base: int | None) -> dict[str, Sequence[Sequence[Any]]]:
        if (version.version_id, base) not in self._truths:
            query = scoped_query(version, [], base)
            scored = "item_truth_id in (select item_truth_id from es_item_truths where scored)"
            self._truths[version.version_id, base] = {
                table: session.rows(
                    query.sql(f"select {', '.join(tables.types_of(table))} from {table} where {scored}")
                )
                for table in tables.truth_tables()
            }
        return self._truths[version.version_id, base]
