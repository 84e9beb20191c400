"""Where a dataset's runs and truth changes fall in time."""

from __future__ import annotations

from datetime import datetime

from msgspec import Struct

from evalstore.db import catalog
from evalstore.ops.view import View


class TruthChange(Struct, frozen=True):
    label: str
    created: datetime
    earlier_runs: frozenset[str]  # those ingested before it


def truth_changes(view: View) -> list[TruthChange]:
    """The versions that were added when there were runs already."""
    changes = [
        TruthChange(
            version.label,
            version.created,
            frozenset(run.name for run in view.runs if run.newest_version_id < version.version_id),
        )
        for version in catalog.versions_of(view.session, view.version.dataset)
    ]
    return [change for change in changes if change.earlier_runs]
