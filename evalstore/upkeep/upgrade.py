"""`upgrade`: brings a store to this program's format and metric definitions, in one transaction."""

from __future__ import annotations

from contextlib import nullcontext

from evalstore.db import catalog, schema
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import some
from evalstore.results import Rows
from evalstore.rows import UpgradeRow, fields_of
from evalstore.scoring.stored import Progress, store_defaults
from evalstore.upkeep import contents, transfer
from evalstore.upkeep.derived_scores import ScoreInventory, due_on, renew_outdated


def upgrade(database: Database) -> Rows[UpgradeRow]:
    """Backs the store up, migrates it, and updates what is derived."""
    backend, new = database.backend, schema.FORMAT
    with backend.transaction(write=False) as session:
        old = backend.format_of(session)
        if old == new and not any(ScoreInventory(session, each).outdated for each in catalog.all_datasets(session)):
            backend.remove_migrated_copies()
            note = f"No change: {database.name} is up to date, at format {new}."
            return Rows([UpgradeRow(old, new, [], None)], fields_of(UpgradeRow), notes=[note])
    from evalstore.db.migrations import upgrade_schema

    def change(session: Session) -> tuple[Rows[str], str | None]:
        with transfer.backed_up(database, session, old) if backend.is_shared else nullcontext() as exported:
            if old != new:
                upgrade_schema(session, old)
            return renew(session, database.progress), exported

    if (done := backend.migrate(old, change)) is None:
        # Another process was first.
        return upgrade(database)
    (renewed, exported), copied = done
    notes = [f"Upgraded {database.name} from format {old} to {new}."] if old != new else []
    notes += [*renewed.notes, f"The store as it was is kept in {copied or exported}."]
    if exported:
        notes.append("That is an export, which `evalstore copy` restores.")
    row = UpgradeRow(old, new, list(renewed), copied or exported)
    return Rows([row], fields_of(UpgradeRow), notes=notes, warnings=renewed.warnings)


def renew(session: Session, progress: Progress) -> Rows[str]:
    """Updates what is derived in a store of the current format. Returns the metrics that were scored again.

    Every way out of an older format ends here: `upgrade`, a first write, a migrated copy, and `copy` of an old export.
    """
    rescored = _renew_metrics(session, progress)
    if not rescored:
        return Rows([], [])
    notes = [f"Scored again with the corrected {some(rescored, 20)}."]
    warnings = contents.external_run_warnings(session, "need `rescore --engine spark`")
    return Rows(rescored, [], notes=notes, warnings=warnings)


def _renew_metrics(session: Session, progress: Progress) -> list[str]:
    """Stores the scores of metrics that have been corrected, whose names it returns, or have become default ones."""
    names: set[str] = set()
    for dataset in catalog.all_datasets(session):
        names.update(renew_outdated(session, dataset, progress))
        held = ScoreInventory(session, dataset)
        for version in catalog.versions_of(session, dataset):
            lacking = [run for run in due_on(version, held.runs) if held.lacking_defaults(version, run)]
            if lacking:
                store_defaults(session, version, lacking, progress)
    return sorted(names)
