"""`purge`: removes a dataset, a run or an item for good. Nothing else deletes a fact."""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa
from msgspec import Struct

from evalstore import arguments
from evalstore.db import catalog, schema, scratch, stored_truth
from evalstore.db.catalog import Dataset, Run
from evalstore.db.database import Database
from evalstore.db.session import Session, among
from evalstore.errors import InputError, counted, some, unknown_name
from evalstore.results import Rows
from evalstore.rows import PurgeRow, fields_of
from evalstore.tasks import TASKS
from evalstore.upkeep import contents
from evalstore.upkeep.derived_answers import prediction_counts
from evalstore.upkeep.integrity import tables_with
from evalstore.upkeep.purge_item import item_ids_named, remove_item


class _Plan(Struct):
    dataset: Dataset
    runs: list[Run]
    row: PurgeRow
    what: str


def purge(database: Database, name: str, run: str | None, item: str | None, yes: bool) -> Rows[PurgeRow]:
    if "@" in arguments.text("The dataset", name):
        raise InputError(f"A purge reaches every version, so name the dataset alone: {name.partition('@')[0]!r}.")
    if run is not None and item is not None:
        raise InputError("Name a run or --item, not both. An item is purged from every run.")
    with database.read() as session:
        seen = _plan(session, name, run, item)
    if not yes:
        raise InputError(f"This would remove {seen.what}, for good. To go ahead, give --yes (in Python, yes=True).")

    def delete(session: Session) -> tuple[_Plan, list[str]]:
        plan = _plan(session, name, run, item)
        if plan.row.run != seen.row.run:
            raise InputError(f"{run!r} now names another run than it did a moment ago. Run the command again.")
        warnings = contents.external_run_warnings(session, "are yours to delete", _of(schema.runs, plan.runs))
        if item is not None:
            warnings += remove_item(session, plan.dataset, item, database.progress)
        elif run is not None:
            _remove_run(session, plan.dataset, plan.runs)
        else:
            _remove_dataset(session, plan.dataset, plan.runs)
        if theirs := session.view_keeper().users_relations():
            warnings.append(f"Your own tables and views are as they were, and a table may hold a copy: {some(theirs)}.")
        return plan, warnings

    scratch.sweep_staging()
    (plan, warnings), remains = database.erase(delete)
    notes = [f"Purged {plan.what}.", "Input files, reports, exports and copies made before now still hold it."]
    return Rows([plan.row], fields_of(PurgeRow), notes=notes, warnings=[*warnings, *remains])


def _plan(session: Session, name: str, run: str | None, item: str | None) -> _Plan:
    dataset = catalog.dataset_if_any(session, name)
    if dataset is None:
        raise unknown_name("dataset", name, (known.name for known in catalog.all_datasets(session)))
    runs = catalog.runs_of(session, dataset, with_retracted=True)
    if item is not None:
        return _plan_for_item(session, dataset, runs, item)
    if run is not None:
        # A model's name means its latest visible run, as in every report, unless it has only retracted ones.
        found = catalog.find_run(sorted(runs, key=lambda each: not each.retracted), run)
        count = found.prediction_count
        what = f"the run {found.name} of {name}, with {counted(count, 'prediction')}"
        return _Plan(dataset, [found], PurgeRow(name, found.name, None, 0, 1, count), what)
    versions = len(catalog.versions_of(session, dataset))
    row = PurgeRow(name, None, None, versions, len(runs), sum(each.prediction_count for each in runs))
    what = f"the dataset {name}, with {counted(versions, 'version')} and {counted(len(runs), 'run')}"
    return _Plan(dataset, runs, row, what)


def _plan_for_item(session: Session, dataset: Dataset, runs: list[Run], item: str) -> _Plan:
    item_ids = item_ids_named(session, dataset, arguments.text("--item", item))
    if not item_ids:
        raise unknown_name(f"item of {dataset.name}", item, stored_truth.newest_item_ids(session, dataset))
    truths, members = schema.item_truths.c, schema.version_items.c
    of_item = members.item_truth_id.in_(sa.select(truths.item_truth_id).where(among(truths.item_id, item_ids)))
    (versions,) = session.column(sa.select(sa.func.count(members.version_id.distinct())).where(of_item))
    counts = prediction_counts(session, dataset, runs, item_ids)
    row = PurgeRow(dataset.name, None, item, versions, len(counts), sum(counts.values()))
    what = (
        f"the item {item!r} from {counted(versions, 'version')} of {dataset.name}, "
        f"with {counted(row.predictions, 'prediction')} in {counted(row.runs, 'run')}"
    )
    return _Plan(dataset, runs, row, what)


def _of(table: sa.Table, runs: Sequence[Run]) -> sa.ColumnElement[bool]:
    return among(table.c.run_id, (run.run_id for run in runs))


def _delete(session: Session, column: str, ids: Sequence[int]) -> None:
    """Deletes the rows with these ids from every table that has the column."""
    for table in tables_with(column):
        session.execute(table.delete().where(among(table.c[column], ids)))


def _remove_run(session: Session, dataset: Dataset, runs: Sequence[Run]) -> None:
    """Deletes a run, but keeps its model's counter, so that its number is never used again."""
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
    _delete(session, "run_id", [run.run_id for run in runs])
    _delete(session, "version_id", [version.version_id for version in catalog.versions_of(session, dataset)])
    _delete(session, "dataset_id", [dataset.dataset_id])
