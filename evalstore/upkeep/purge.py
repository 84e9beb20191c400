"""`purge`: removes a dataset, a run or an item for good. Nothing else deletes a fact."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

import sqlalchemy as sa
from msgspec import Struct

from evalstore import arguments
from evalstore.db import catalog, events, provenance, recordings, schema, scratch, stored_truth
from evalstore.db.catalog import Dataset, Run, Version
from evalstore.db.database import Database
from evalstore.db.session import Session, among
from evalstore.db.stored_truth import MEMBERS, rows_of
from evalstore.errors import InputError, counted, some, unknown_name
from evalstore.results import Rows
from evalstore.rows import PurgeRow, fields_of
from evalstore.tasks import TASKS
from evalstore.upkeep import backups, contents
from evalstore.upkeep.derived_answers import prediction_counts
from evalstore.upkeep.integrity import tables_with
from evalstore.upkeep.purge_item import item_ids_named, remove_items


class _Plan(Struct):
    dataset: Dataset
    runs: list[Run]
    row: PurgeRow
    what: str
    since: datetime  # when the first of it was stored
    items: set[str] = set()
    unfinished: list[recordings.Recording] = []


def purge(database: Database, name: str, run: str | None, item: str | None, yes: bool) -> Rows[PurgeRow]:
    if "@" in arguments.text("The dataset", name):
        raise InputError(f"A purge reaches every version, so name the dataset alone: {name.partition('@')[0]!r}.")
    if run is not None and item is not None:
        raise InputError("Name a run or --item, not both. An item is purged from every run.")
    with database.read() as session:
        seen = _plan(session, name, run, item)
        doomed = [str(each) for each in backups.made_since(database, session, seen.since) if each.is_here]
    if not yes:
        also = f", and the {'backups' if doomed[1:] else 'backup'} {some(doomed, 20)}" if doomed else ""
        raise InputError(
            f"This would remove {seen.what}{also}, for good. To go ahead, give --yes (in Python, yes=True)."
        )

    def delete(session: Session) -> tuple[_Plan, list[backups.Backup], list[str]]:
        plan = _plan(session, name, run, item)
        if plan.row.run != seen.row.run:
            raise InputError(f"{run!r} now names another run than it did a moment ago. Run the command again.")
        warnings = contents.external_run_warnings(session, "are yours to delete", _of(schema.runs, plan.runs))
        recordings.delete(session, plan.unfinished)
        if run is not None:
            _remove_run(session, plan.dataset, plan.runs)
        elif item is None:
            _remove_dataset(session, plan.dataset, plan.runs)
        if plan.items:
            warnings += remove_items(session, plan.dataset, plan.items, database.progress, keep_out=run is None)
        # The log says how much went, and never what.
        kind = "an item" if item is not None else "a run" if run is not None else "a dataset"
        sizes = {key: plan.row[key] for key in ("versions", "runs", "predictions")}
        dataset_id = None if kind == "a dataset" else plan.dataset.dataset_id
        events.log(session, "purge", kind, sizes, {}, dataset_id=dataset_id)
        if theirs := session.view_keeper().users_relations():
            warnings.append(f"Your own tables and views are as they were, and a table may hold a copy: {some(theirs)}.")
        return plan, backups.made_since(database, session, plan.since), warnings

    scratch.sweep_staging()
    (plan, holding, warnings), remains = database.erase(delete)
    deleted, undeleted = backups.delete(holding)
    logs = ", as may the server's write-ahead log, replicas and backups" if database.backend.is_shared else ""
    notes = [f"Purged {plan.what}.", *deleted]
    notes.append(f"Input files, reports, exports and copies made before now still hold it{logs}.")
    return Rows([plan.row], fields_of(PurgeRow), notes=notes, warnings=[*warnings, *remains, *undeleted])


def _plan(session: Session, name: str, run: str | None, item: str | None) -> _Plan:
    dataset = catalog.dataset_if_any(session, name)
    if dataset is None:
        raise unknown_name("dataset", name, (known.name for known in catalog.all_datasets(session)))
    runs = catalog.runs_of(session, dataset, with_retracted=True)
    if item is not None:
        return _plan_for_item(session, dataset, runs, item)
    unfinished = recordings.of(session, dataset)
    if (named := [each for each in unfinished if each.name == run]) and all(each.name != run for each in runs):
        row = PurgeRow(name, run, None, 0, 1, recordings.count_answers(session, named[0]))
        what = f"the unfinished run {run} of {name}, with {counted(row.predictions, 'answer')}"
        return _Plan(dataset, [], row, what, named[0].started.replace(tzinfo=UTC), unfinished=named)
    if run is not None:
        # A model's name means its latest visible run, as in every report, unless it has only retracted ones.
        return _plan_for_run(session, dataset, runs, catalog.find_run(sorted(runs, key=lambda r: not r.retracted), run))
    versions = catalog.versions_of(session, dataset)
    row = PurgeRow(name, None, None, len(versions), len(runs), sum(each.prediction_count for each in runs))
    what = f"the dataset {name}, with {counted(len(versions), 'version')} and {counted(len(runs), 'run')}"
    what += f" and {counted(len(unfinished), 'unfinished run')}" if unfinished else ""
    return _Plan(dataset, runs, row, what, _first(versions, runs), unfinished=unfinished)


def _plan_for_run(session: Session, dataset: Dataset, runs: list[Run], run: Run) -> _Plan:
    what = f"the run {run.name} of {dataset.name}, with {counted(run.prediction_count, 'prediction')}"
    items = _brought_only_by(session, dataset, runs, run)
    versions = _versions_with(session, dataset, item_ids_named(session, dataset, items)) if items else []
    if items:
        what += f" and the {counted(len(items), 'item')} that only its log brought"
        origins = provenance.origins_of(session, dataset)
        what += " (with any edits of them)" * any(origins.get(each.version_id) == "edit" for each in versions)
    row = PurgeRow(dataset.name, run.name, None, len(versions), 1, run.prediction_count)
    # A kill can leave the recording of a run that was stored.
    left = [each for each in recordings.of(session, dataset) if each.started == run.run_date or each.name == run.name]
    return _Plan(dataset, [run], row, what, _first(versions, [run]), items, left)


def _brought_only_by(session: Session, dataset: Dataset, runs: list[Run], run: Run) -> set[str]:
    """Finds the ids in a run's log that came by an import, are in no file of truth, and were asked of no other run."""
    logged, origins = schema.logged_samples, provenance.origins_of(session, dataset)
    names = {row[0]: row[1] for row in session.rows(rows_of(schema.items, dataset, "item_id", "name"))}

    def named(table: sa.Table, chosen: Sequence[Run]) -> set[str]:
        return {names[key] for key in session.column(sa.select(table.c.item_id).where(_of(table, chosen)).distinct())}

    if not (found := named(logged, [run])):
        return set()
    others = [each for each in runs if each is not run]
    for table in (TASKS[dataset.task].fact_tables[0], schema.asked_items):
        found -= named(table, others)
    imported = session.column(sa.select(logged.c.run_id).where(_of(logged, others)).distinct())
    # An item that a run skipped counts against it, so taking the item away would raise its score.
    asked_whole = {each.version_id for each in others if not each.subset and each.run_id not in imported}
    earlier: set[str] = set()
    for version in catalog.versions_of(session, dataset):
        held, origin = set(session.column(stored_truth.named_members(version))), origins.get(version.version_id, "add")
        found -= held if origin == "add" or version.version_id in asked_whole else set()
        found -= held - earlier if origin == "edit" else set()
        earlier |= held
    return found


def _plan_for_item(session: Session, dataset: Dataset, runs: list[Run], item: str) -> _Plan:
    item_ids = item_ids_named(session, dataset, {arguments.text("--item", item)})
    if not item_ids:
        if provenance.purged_among(session, dataset, [item]):
            raise InputError(f"The item {item!r} has been purged from {dataset.name} already.")
        raise unknown_name(f"item of {dataset.name}", item, stored_truth.newest_item_ids(session, dataset))
    versions, counts = _versions_with(session, dataset, item_ids), prediction_counts(session, dataset, runs, item_ids)
    row = PurgeRow(dataset.name, None, item, len(versions), len(counts), sum(counts.values()))
    what = (
        f"the item {item!r} from {counted(len(versions), 'version')} of {dataset.name}, "
        f"with {counted(row.predictions, 'prediction')} in {counted(row.runs, 'run')}"
    )
    answering = [run for run in runs if run.run_id in counts or run.location is not None]
    return _Plan(dataset, runs, row, what, _first(versions, answering), {item})


def _versions_with(session: Session, dataset: Dataset, item_ids: Sequence[int]) -> list[Version]:
    of_items = among(schema.item_truths.c.item_id, item_ids)
    ids = session.column(sa.select(schema.version_items.c.version_id).select_from(MEMBERS).where(of_items).distinct())
    return [version for version in catalog.versions_of(session, dataset) if version.version_id in ids]


def _first(versions: Sequence[Version], runs: Sequence[Run]) -> datetime:
    moments = [*(version.created for version in versions), *(run.ingested.replace(tzinfo=UTC) for run in runs)]
    return min(moments, default=datetime.min.replace(tzinfo=UTC))


def _of(table: sa.Table, runs: Sequence[Run]) -> sa.ColumnElement[bool]:
    return among(table.c.run_id, (run.run_id for run in runs))


def _delete(session: Session, column: str, ids: Sequence[int]) -> None:
    """Deletes the rows with these ids from every table that has the column."""
    for table in tables_with(column):
        session.execute(table.delete().where(among(table.c[column], ids)))


def _remove_run(session: Session, dataset: Dataset, runs: Sequence[Run]) -> None:
    """Deletes a run, but keeps its model's counter, so that its number is never used again."""
    params = catalog.params_of(session, dataset)
    for run in runs:
        provenance.set_purged(session, dataset, provenance.run_marks(run, params.get(run.run_id, {})), "run", True)
    events.clear(session, _of(events.table, runs), "run_id")
    _delete(session, "run_id", [run.run_id for run in runs])
    others = catalog.runs_of(session, dataset, with_retracted=True)
    # An id that the truth lacks, and that no other run gave, came with this run alone.
    named, in_truth = (
        sa.select(table.c.item_id).where(table.c.dataset_id == dataset.dataset_id).correlate(None)
        for table in (schema.items, schema.item_truths)
    )
    # Which ids an external run gave is not known here.
    if all(run.location is None for run in others) and session.rows(sa.except_(named, in_truth).limit(1)):
        predictions = TASKS[dataset.task].fact_tables[0]
        unused = sa.except_(named, in_truth, sa.select(predictions.c.item_id).where(_of(predictions, others)))
        session.execute(schema.items.delete().where(schema.items.c.item_id.in_(unused)))


def _remove_dataset(session: Session, dataset: Dataset, runs: Sequence[Run]) -> None:
    versions = catalog.versions_of(session, dataset)
    provenance.mark(session, [provenance.name_mark(dataset), *map(provenance.version_mark, versions)])
    events.clear(session, events.table.c.dataset_id == dataset.dataset_id, "dataset_id", "version_id", "run_id")
    events.clear_keys(session, events.table.c.dataset_id.is_(None), [f"dataset {dataset.name}"])
    _delete(session, "run_id", [run.run_id for run in runs])
    _delete(session, "version_id", [version.version_id for version in versions])
    _delete(session, "dataset_id", [dataset.dataset_id])
