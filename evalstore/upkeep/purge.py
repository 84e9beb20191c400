"""`purge`: the only deletion."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from evalstore import arguments
from evalstore.db import catalog, scratch, stored_truth
from evalstore.db.catalog import Dataset, Run
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.errors import InputError, counted, some, unknown_name
from evalstore.results import Rows
from evalstore.rows import PurgeRow, fields_of
from evalstore.tasks import TASKS
from evalstore.upkeep import contents
from evalstore.upkeep.derived_answers import prediction_counts
from evalstore.upkeep.integrity import tables_with
from evalstore.upkeep.purge_item import remove_item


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
        warnings = contents.outside(session, "are yours to delete", _of(plan.runs))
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
    (versions,) = session.column(f"select count(*) from es_versions where dataset_id = {dataset.dataset_id}")
    row = PurgeRow(name, None, None, versions, len(runs), sum(each.prediction_count for each in runs))
    what = f"the dataset {name}, with {counted(versions, 'version')} and {counted(len(runs), 'run')}"
    return _Plan(dataset, runs, row, what)


def _plan_for_item(session: Session, dataset: Dataset, runs: list[Run], item: str) -> _Plan:
    select = f"select item_id from es_items where dataset_id = {dataset.dataset_id} and name = :name"
    item_ids = session.column(select, name=arguments.text("--item", item))
    if not item_ids:
        raise unknown_name(f"item of {dataset.name}", item, stored_truth.newest_item_ids(session, dataset))
    (versions,) = session.column(
        "select count(distinct version_id) from es_version_items where item_truth_id in"
        f" (select item_truth_id from es_item_truths where {among('item_id', item_ids)})"
    )
    counts = prediction_counts(session, dataset, runs, among("item_id", item_ids))
    row = PurgeRow(dataset.name, None, item, versions, len(counts), sum(counts.values()))
    what = (
        f"the item {item!r} from {counted(versions, 'version')} of {dataset.name}, "
        f"with {counted(row.predictions, 'prediction')} in {counted(row.runs, 'run')}"
    )
    return _Plan(dataset, runs, row, what)


def _of(runs: Sequence[Run]) -> str:
    return among("run_id", (run.run_id for run in runs))


def _delete(session: Session, column: str, condition: str) -> None:
    for table in tables_with(column):
        session.execute(f"delete from {table} where {condition}")


def _remove_run(session: Session, dataset: Dataset, runs: Sequence[Run]) -> None:
    """Its model's counter stays, so that its number is never used again."""
    _delete(session, "run_id", _of(runs))
    # An id that the truth lacks, and that no other run gave, came with this run alone.
    of_dataset, others = f"dataset_id = {dataset.dataset_id}", catalog.runs_of(session, dataset, with_retracted=True)
    table = TASKS[dataset.task].prediction_tables[0]
    unknown = (
        f"select item_id from es_items where {of_dataset} except select item_id from es_item_truths where {of_dataset}"
    )
    # Which ids a run outside the store gave is not known here.
    if all(run.location is None for run in others) and session.rows(f"{unknown} limit 1"):
        unused = f"{unknown} except select item_id from {table} where {_of(others)}"
        session.execute(f"delete from es_items where item_id in ({unused})")


def _remove_dataset(session: Session, dataset: Dataset, runs: Sequence[Run]) -> None:
    of_dataset = f"dataset_id = {dataset.dataset_id}"
    _delete(session, "run_id", _of(runs))
    version_ids = session.column(f"select version_id from es_versions where {of_dataset}")
    _delete(session, "version_id", among("version_id", version_ids))
    _delete(session, "dataset_id", of_dataset)
