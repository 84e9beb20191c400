"""`import`: stores harness logs, which bring their own items and scores."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from evalstore import arguments
from evalstore.arguments import RunDetails
from evalstore.db import catalog, schema
from evalstore.db.catalog import Dataset, Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import InputError, counted, some
from evalstore.formats import Source
from evalstore.formats.logs import read_logs
from evalstore.records import LoggedRun, ReadOptions, Truth
from evalstore.results import Rows
from evalstore.rows import IngestRow, fields_of
from evalstore.runs.writer import RunWriter, default_model, outcome
from evalstore.scoring.metric_catalog import MetricCatalog
from evalstore.scoring.selection import Selection
from evalstore.scoring.summaries import differs
from evalstore.tasks import TASKS
from evalstore.tasks.base import Task
from evalstore.tasks.metric import Metric
from evalstore.tasks.runs import RunOptions, Tables
from evalstore.truth.identity import same_input
from evalstore.truth.versions import VersionWriter, create_dataset


def import_logs(
    database: Database, sources: Sequence[Source], dataset: str | None, options: ReadOptions, details: RunDetails
) -> Rows[IngestRow]:
    read_warnings: list[str] = []
    logs = read_logs(sources, options, read_warnings.append)
    if not logs:
        raise InputError(" ".join([*read_warnings, "There is nothing to import: no task has samples."]))
    tasks = {log.dataset: None for log in logs if log.dataset}
    if dataset is not None and len(tasks) > 1:
        raise InputError(f"--dataset is for logs of one task, and these have {len(tasks)}: {some(tasks)}.")
    if details.name is not None and len({dataset or log.dataset for log in logs}) < len(logs):
        raise InputError("--run is for one run of each task, and these logs hold several.")
    by_name = {source.name: source for source in sources}
    planned = [(log, _dataset_name(log, dataset), _details(log, details, by_name.get(log.source))) for log in logs]

    def write(session: Session) -> Rows[IngestRow]:
        warnings, imported = list(read_warnings), []
        notes: list[str] = []
        for done, (log, name, run_details) in enumerate(planned):
            database.progress("Importing", done, len(planned))
            version, item_ids = _version_for(session, database, name, log, warnings, notes)
            writer = RunWriter(session, version, warnings)
            writer.item_ids |= item_ids
            metric_catalog = MetricCatalog(session, version.dataset)
            metrics = {
                each.name: metric_catalog.register_logged(each.name, each.lower_is_better) for each in log.metrics
            }
            written = writer.add(
                log.source, run_details, [_task_of(log).from_log(log)], RunOptions(), _logged_rows(log, metrics)
            )
            writer.save()
            if written.is_new:
                run_id = written.run.run_id
                reported = ({"metric_id": metrics[m.name].metric_id, "reported": m.reported} for m in log.metrics)
                session.insert(schema.logged_metrics, ({"run_id": run_id, **row} for row in reported))
            writer.score([written], database.progress)
            imported.append((log, name, written))
        # Reported last, because a later log may have added items.
        results = []
        for log, name, written in imported:
            version = catalog.find_version(session, name)
            results.append(outcome(session, version, [written], _disagreements(session, version, log, written.run)))
        if not notes and not any(written.is_new for _, _, written in imported):
            session.discard()
        return Rows(
            [result[0] for result in results],
            fields_of(IngestRow),
            notes=[*notes, *(note for result in results for note in result.notes)],
            warnings=[*warnings, *(warning for result in results for warning in result.warnings)],
            metrics={name: row for result in results for name, row in result.metrics.items()},
        )

    return database.write_or_create(write)


def _dataset_name(log: LoggedRun, given: str | None) -> str:
    name = log.dataset if given is None else given
    if name is None:
        raise InputError(f"{log.source} does not say which dataset it is for. Give --dataset.")
    return arguments.dataset_name(name)


def _details(log: LoggedRun, given: RunDetails, source: Source | None) -> RunDetails:
    model = given.model or log.model or default_model(source.path if source else None, log.source)
    date = given.date or (log.date and arguments.moment(log.date))
    return replace(given, model=arguments.name("A model's name", model), date=date, params=log.params | given.params)


def _version_for(
    session: Session, database: Database, name: str, log: LoggedRun, warnings: list[str], notes: list[str]
) -> tuple[Version, dict[str, int]]:
    """Adds the log's new items. Gives the newest version, and the stored item that each known id of the log is."""
    task = _task_of(log)
    dataset = catalog.dataset_if_any(session, name) or create_dataset(session, name, task.name)
    if dataset.task != task.name:
        raise InputError(
            f"{log.source} is a {task.name} log, and {name} a {dataset.task} dataset. Give another name with --dataset."
        )
    writer = VersionWriter(session, dataset)
    item_ids = _matching_items(dataset, writer, log)
    fresh = [item for item in log.items if item.id not in item_ids]
    if not fresh:
        return writer.versions[-1], item_ids
    if writer.versions:
        settings, items = writer.versions[-1].settings, [*writer.truth_of(writer.versions[-1]).items, *fresh]
    else:
        settings, items = (
            replace(task.default_settings, primary=task.default_settings.primary or log.metrics[0].name),
            fresh,
        )
    note = "Items of an imported log"
    version = writer.write(Truth(task.name, items), settings, warnings.append, database.progress, note=note).version
    notes.append(f"Added {version.title} with {counted(len(fresh), 'new item')}.")
    return version, item_ids


def _matching_items(dataset: Dataset, writer: VersionWriter, log: LoggedRun) -> dict[str, int]:
    states: dict[str, list[Any]] = {}
    for stored in (*writer.history, *writer.newest.values()):
        states.setdefault(stored.item.id, []).append(stored)
    item_ids, others = {}, []
    for item in log.items:
        if item.id in states:
            same = [s for s in states[item.id] if same_input(s.item, item) or same_input(item, s.item)]
            if same:
                item_ids[item.id] = same[-1].item_id
            else:
                others.append(item.id)
    if others:
        raise InputError(
            f"{log.source}: {counted(len(others), 'item has', 'items have')} another input than {dataset.name} holds "
            f"under the same id ({some(others)}). To keep them apart, give another name with --dataset."
        )
    return item_ids


def _task_of(log: LoggedRun) -> Task[Any]:
    return next(task for task in TASKS.values() if task.recognizes_log(log))


def _logged_rows(log: LoggedRun, metrics: dict[str, Metric]) -> Tables:
    """Makes the rows that a log has whatever its task: the harness's scores, and the labels that it used."""
    samples, task = log.samples, _task_of(log)
    labels = {item.id: task.item_truth(item).label_key for item in log.items}
    scores = [(sample, name, value) for sample in samples for name, value in sample.scores.items()]
    return {
        schema.logged_samples: {
            "id": [sample.id for sample in samples],
            "sample": [sample.sample for sample in samples],
            "errored": [sample.errored for sample in samples],
            "prediction": [sample.prediction for sample in samples],
            "label_key": [labels[sample.id] for sample in samples],
        },
        schema.logged_scores: {
            "id": [sample.id for sample, _, _ in scores],
            "sample": [sample.sample for sample, _, _ in scores],
            "metric_id": [metrics[name].metric_id for _, name, _ in scores],
            "value": [float(value) for _, _, value in scores],
        },
    }


def _disagreements(session: Session, version: Version, log: LoggedRun, run: catalog.Run) -> list[str]:
    selection = Selection(session, version)
    metrics = selection.metrics([logged.name for logged in log.metrics]) if log.metrics else []
    scores = selection.scores([run], metrics)[None]
    by_cause: dict[str, list[str]] = {}
    for logged, metric in zip(log.metrics, metrics, strict=True):
        score = scores[run.run_id, metric.metric_id]
        if score.value is not None and logged.reported is not None and differs(score.value, logged.reported):
            other_items = f"{version.title} has {counted(score.n, 'item')} and the log {len(log.items):,}"
            reasons = [logged.why_it_may_differ, other_items if score.n != len(log.items) else None]
            why = "; ".join(filter(None, reasons)) or "the harness did not take the plain mean of these samples"
            figures = f"{metric.name} is {score.value:.4g} here and {logged.reported:.4g} as reported"
            by_cause.setdefault(why, []).append(figures)
    warnings = [
        f"{run.name}: {found[0]}{f', and {len(found) - 1} more differ too' if found[1:] else ''}: {why}."
        for why, found in by_cause.items()
    ]
    return [*warnings, *selection.warnings]
