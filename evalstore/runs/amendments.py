"""Lists runs, and changes their names, details and visibility, but never their predictions."""

from __future__ import annotations

from collections.abc import Sequence

import sqlalchemy as sa

from evalstore import arguments
from evalstore.arguments import RunDetails
from evalstore.db import catalog, schema
from evalstore.db.catalog import Dataset, Run, update_run
from evalstore.db.database import Database
from evalstore.db.query import with_ids
from evalstore.db.session import Session
from evalstore.errors import InputError, unknown_name
from evalstore.results import Rows
from evalstore.rows import DatasetRow, RunRow, fields_of
from evalstore.truth import reports


def retract(database: Database, reference: str, name: str, undo: bool) -> Rows[RunRow]:
    with database.write() as session:
        dataset = catalog.find_version(session, reference).dataset
        runs = catalog.runs_of(session, dataset, with_retracted=True)
        candidates = [run for run in runs if run.retracted == undo]
        known = any(name in (run.name, run.model) for run in candidates)
        if not known and (done := next((run for run in runs if run.name == name), None)):
            return _result(session, dataset, done, f"No change: {name} is {'not' if undo else 'already'} retracted.")
        if undo and not candidates:
            raise InputError(f"{dataset.name} has no retracted run to restore as {name!r}.")
        run = catalog.find_run(candidates, name)
        update_run(session, run, retracted=not undo)
        note = f"Restored {run.name}." if undo else f"Retracted {run.name}. It is kept, and --undo restores it."
        return _result(session, dataset, run, note)


def annotate(database: Database, reference: str, name: str, details: RunDetails, untag: Sequence[str]) -> Rows[RunRow]:
    if details == RunDetails() and not untag:
        raise InputError("Say what to change: --run, --model, --date, --param, --tag or --untag.")
    with database.write() as session:
        dataset = catalog.find_version(session, reference).dataset
        runs = catalog.runs_of(session, dataset, with_retracted=True)
        run = catalog.find_run([each for each in runs if not each.retracted or each.name == name], name)
        if any(other.name == details.name and other is not run for other in runs):
            raise InputError(f"{dataset.name} already has a run named {details.name!r}, which may be a retracted one.")
        tags = catalog.tags_of(session, dataset).get(run.run_id, [])
        for tag in untag:
            if tag not in tags:
                raise unknown_name(f"tag of {run.name}", tag, tags)
        params = catalog.params_of(session, dataset).get(run.run_id, {}) | details.params
        update_run(
            session,
            run,
            name=details.name or run.name,
            model=details.model or run.model,
            run_date=details.date or run.run_date,
        )
        new_rows = {
            schema.run_params: [
                {"name": key, "value": value} for key, value in params.items() if details.params.get(key) != ""
            ],
            schema.run_tags: [{"tag": tag} for tag in dict.fromkeys([*tags, *details.tags]) if tag not in untag],
        }
        for table, rows in new_rows.items():
            session.execute(sa.delete(table).where(with_ids(table, run_id=run.run_id)))
            session.insert(table, ({"run_id": run.run_id, **row} for row in rows))
        (changed,) = (
            each for each in catalog.runs_of(session, dataset, with_retracted=True) if each.run_id == run.run_id
        )
        return _result(session, dataset, changed, f"Updated {changed.name}.")


def rename(database: Database, reference: str, new: str) -> Rows[DatasetRow]:
    arguments.dataset_name(new)
    if "@" in reference:
        raise InputError(f"`rename` renames a whole dataset, so name it alone: {reference.partition('@')[0]!r}.")
    with database.write() as session:
        dataset = catalog.find_version(session, reference).dataset
        if catalog.dataset_if_any(session, new) not in (None, dataset):
            raise InputError(f"There is already a dataset named {new!r}.")
        session.execute(
            sa.update(schema.datasets).where(with_ids(schema.datasets, dataset_id=dataset.dataset_id)).values(name=new)
        )
        row = reports.dataset_row(session, catalog.find_version(session, new))
        return Rows([row], fields_of(DatasetRow), notes=[f"Renamed {dataset.name} to {new}."])


def _result(session: Session, dataset: Dataset, run: Run, note: str) -> Rows[RunRow]:
    return Rows(run_rows(session, dataset, [run]), fields_of(RunRow), title=dataset.name, notes=[note])


def list_runs(database: Database, name: str, retracted: bool) -> Rows[RunRow]:
    with database.read() as session:
        dataset = catalog.find_version(session, name).dataset
        chosen = [run for run in catalog.runs_of(session, dataset, with_retracted=True) if run.retracted == retracted]
        return Rows(run_rows(session, dataset, chosen), fields_of(RunRow), title=dataset.name)


def run_rows(session: Session, dataset: Dataset, chosen: Sequence[Run]) -> list[RunRow]:
    params, tags = catalog.params_of(session, dataset), catalog.tags_of(session, dataset)
    return [
        RunRow(r.name, r.model, r.date, params.get(r.run_id, {}), tags.get(r.run_id, []), (r.source or "").splitlines())
        for r in chosen
    ]
