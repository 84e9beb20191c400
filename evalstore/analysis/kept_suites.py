"""`suite add`, `suite list` and `suite remove`."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore.db import catalog, suites
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import InputError, counted, unknown_name
from evalstore.results import Rows
from evalstore.rows import KeptSuiteRow, fields_of
from evalstore.scoring.slicing import WHOLE
from evalstore.scoring.suite import Suite, members, references


def add(database: Database, name: str, datasets: Sequence[str], average: str, replace: bool) -> Rows[KeptSuiteRow]:
    """Keeps the datasets that these names and patterns match now."""
    if any(mark in name for mark in "@*,"):
        raise InputError(f"A suite's name cannot hold @, * or a comma, as {name!r} does.")
    if not datasets:
        raise InputError("A suite needs at least one dataset.")
    with database.write() as session:
        if catalog.dataset_if_any(session, name):
            raise InputError(f"{name!r} is the name of a dataset. Give the suite another.")
        pattern, before = ",".join(datasets), suites.all_suites(session).get(name)
        versions = members(session, pattern)
        pinned = {each.partition("@")[0] for each in references(session, pattern.split(",")) if "@" in each}
        if len({version.settings.primary for version in versions}) == 1:
            Suite(session, name, versions, WHOLE, average == "micro").metrics([])
        labels = {v.dataset.dataset_id: v.label if v.dataset.name in pinned else None for v in versions}
        suites.keep(session, name, labels, average)
        if before not in (None, suites.all_suites(session)[name]) and not replace:
            raise InputError(f"There is another suite named {name!r}. --replace puts this one in its place.")
        note = f"Kept {name}: the {average} average of {counted(len(versions), 'dataset')}."
        return _rows(session, name, [note])


def remove(database: Database, name: str) -> Rows[KeptSuiteRow]:
    """Forgets a suite. Its datasets stay."""
    with database.write() as session:
        if name not in (kept := suites.all_suites(session)):
            raise unknown_name("suite", name, kept)
        rows = _rows(session, name, [f"Removed the suite {name}. Its datasets stay."])
        suites.forget(session, name)
        return rows


def listed(database: Database) -> Rows[KeptSuiteRow]:
    """Lists the kept suites by name."""
    with database.read() as session:
        return _rows(session, None, [])


def _rows(session: Session, only: str | None, notes: Sequence[str]) -> Rows[KeptSuiteRow]:
    kept = {name: suite for name, suite in suites.all_suites(session).items() if only in (None, name)}
    warnings = [f"{name} lost a dataset to a purge." for name, s in kept.items() if len(s.datasets) < s.size]
    warnings += [f"The dataset {n} hides the suite of that name." for n in kept if catalog.dataset_if_any(session, n)]
    rows = [KeptSuiteRow(name, suite.average, suite.datasets) for name, suite in kept.items()]
    return Rows(rows, fields_of(KeptSuiteRow), notes=notes, warnings=warnings)
