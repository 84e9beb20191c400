"""`upgrade`: brings a store to this program's schema and metric definitions, in one transaction."""

from __future__ import annotations

from evalstore.db import catalog, schema
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import some
from evalstore.results import Rows
from evalstore.rows import UpgradeRow, fields_of
from evalstore.scoring.stored import Progress, store_defaults
from evalstore.upkeep import contents
from evalstore.upkeep.derived_scores import ScoreInventory, due_on, renew_outdated


def upgrade(database: Database) -> Rows[UpgradeRow]:
    new = schema.FORMAT
    with database.backend.transaction(write=False) as session:
        old = database.revision(session)
        if old == new and not any(ScoreInventory(session, each).outdated for each in catalog.all_datasets(session)):
            note = f"No change: {database.name} is up to date, at schema {new}."
            return Rows([UpgradeRow(old, new, [], None)], fields_of(UpgradeRow), notes=[note])
    from evalstore.db.migrations import upgrade_schema

    def change(session: Session) -> tuple[list[str], list[str]]:
        # Another process may have been first.
        if database.revision(session) != new:
            upgrade_schema(session)
        rescored = renew_metrics(session, database.progress)
        return rescored, contents.outside(session, "need `rescore --engine spark`") if rescored else []

    (rescored, warnings), backup = database.backend.migrate(change, old)
    notes = [
        old != new and f"Upgraded {database.name} from schema {old} to {new}.",
        rescored and f"Scored again with the corrected {some(rescored, 20)}.",
        backup and f"The store as it was is kept in {backup}.",
    ]
    row = UpgradeRow(old, new, rescored, backup)
    return Rows([row], fields_of(UpgradeRow), notes=[str(note) for note in notes if note], warnings=warnings)


def renew_metrics(session: Session, progress: Progress) -> list[str]:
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
