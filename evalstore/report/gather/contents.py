"""Reads a whole report in one transaction, so that all its figures are of one moment."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from evalstore.analysis import suites
from evalstore.db import catalog
from evalstore.db.catalog import Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import InputError
from evalstore.report import limits
from evalstore.report.gather import overview, section
from evalstore.scoring.metric_catalog import MetricCatalog
from evalstore.scoring.selection import Selection


class Contents(Struct):
    datasets: list[overview.Standings]
    models: list[str]
    sections: list[section.Section]  # of the first datasets
    limits: limits.Limits
    with_items: bool
    left_out: list[str]


def gather(database: Database, dataset: str | None, wanted: Sequence[object], with_items: bool) -> Contents:
    datasets, sections, left_out = [], [], []
    with database.read() as session:
        versions = _versions(session, dataset)
        if len(versions) > limits.DATASETS_IN_OVERVIEW:
            left_out.append(f"Only the first {limits.DATASETS_IN_OVERVIEW} of {len(versions):,} datasets appear.")
            del versions[limits.DATASETS_IN_OVERVIEW :]
        allowed = limits.limits_for(len(versions))
        for done, (version, named) in enumerate(zip(versions, _known(session, versions, wanted), strict=True)):
            database.progress("Reading datasets", done, len(versions))
            selection = Selection(session, version)
            if done < limits.DATASETS_IN_FULL:
                sections.append(section.gather(selection, named, with_items, allowed))
                if wanted and not named:
                    sections[-1].warnings.append("It has none of the metrics that were asked for, so its own appear.")
            datasets.append(overview.standings(selection, named))
    models = overview.models_of(datasets)
    if len(datasets) > 1 and len(models) > limits.MODELS_IN_OVERVIEW:
        left_out.append(f"The overview has {limits.MODELS_IN_OVERVIEW} of {len(models):,} models.")
    return Contents(datasets, models, sections, allowed, with_items, left_out)


def _versions(session: Session, dataset: str | None) -> list[Version]:
    if dataset is None:
        return [catalog.versions_of(session, each)[-1] for each in catalog.all_datasets(session)]
    if any(mark in dataset for mark in "*,"):
        return suites.members(session, dataset)
    return [catalog.find_version(session, dataset)]


def _known(session: Session, versions: Sequence[Version], wanted: Sequence[object]) -> list[list[object]]:
    """For each dataset, the wanted metrics that it has. One that no dataset has is an error."""
    books = [MetricCatalog(session, version.dataset) for version in versions] if wanted else []
    known: list[list[object]] = [[] for _ in versions]
    for metric in wanted:
        refusals = []
        for metric_catalog, of_dataset in zip(books, known, strict=True):
            try:
                metric_catalog.find(metric)
            except InputError as refusal:
                refusals.append(refusal)
            else:
                of_dataset.append(metric)
        if books and len(refusals) == len(books):
            raise refusals[0]
    return known
