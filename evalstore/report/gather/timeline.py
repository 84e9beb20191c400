"""Where a dataset's runs and truth changes fall in time."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct

from evalstore.db import catalog
from evalstore.scoring.selection import Selection


class TruthChange(Struct, frozen=True):
    label: str
    created: datetime
    earlier_runs: frozenset[str]  # those ingested before it


def truth_changes(selection: Selection) -> list[TruthChange]:
    """The versions that were added when there were runs already."""
    changes = [
        TruthChange(
            version.label,
            version.created,
            frozenset(run.name for run in selection.runs if run.newest_version_id < version.version_id),
        )
        for version in catalog.versions_of(selection.session, selection.version.dataset)
    ]
    return [change for change in changes if change.earlier_runs]
