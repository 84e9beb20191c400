"""Lists datasets, truth versions and runs."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore.db import catalog
from evalstore.db.catalog import Dataset, Run, Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.results import Rows
from evalstore.rows import DatasetRow, RunRow, TruthRow, fields_of


def datasets(database: Database) -> Rows[DatasetRow]:
    with database.read() as session:
        rows = [dataset_row(session, catalog.versions_of(session, each)[-1]) for each in catalog.all_datasets(session)]
    return Rows(rows, fields_of(DatasetRow))


def dataset_row(session: Session, version: Version) -> DatasetRow:
    dataset = version.dataset
    (count,) = session.column(f"select count(*) from es_runs where dataset_id = {dataset.dataset_id} and not retracted")
    return DatasetRow(dataset.name, dataset.task, version.label, version.n, count, version.settings.primary)


def versions(database: Database, name: str) -> Rows[TruthRow]:
    with database.read() as session:
        dataset = catalog.find_version(session, name).dataset
        return Rows(map(truth_row, catalog.versions_of(session, dataset)), fields_of(TruthRow), title=dataset.name)


def truth_row(version: Version) -> TruthRow:
    return TruthRow(version.label, version.n, version.created, version.note)


def runs(database: Database, name: str, retracted: bool) -> Rows[RunRow]:
    with database.read() as session:
        dataset = catalog.find_version(session, name).dataset
        chosen = [run for run in catalog.runs_of(session, dataset, with_retracted=True) if run.retracted == retracted]
        return Rows(run_rows(session, dataset, chosen), fields_of(RunRow), title=dataset.name)


def run_rows(session: Session, dataset: Dataset, chosen: Sequence[Run]) -> list[RunRow]:
    params, tags = catalog.params_of(session, dataset), catalog.tags_of(session, dataset)
    return [RunRow(r.name, r.model, r.date, params.get(r.run_id, {}), tags.get(r.run_id, [])) for r in chosen]
