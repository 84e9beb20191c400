"""A dataset's truth versions, and what each change did."""

from __future__ import annotations

from itertools import pairwise

from msgspec import Struct

from evalstore.analysis import history
from evalstore.db import catalog
from evalstore.db.catalog import Version
from evalstore.report.limits import CHANGED_ITEMS, VERSIONS, Limits
from evalstore.results import Rows
from evalstore.rows import DiffRow, ImpactRow
from evalstore.scoring.selection import Selection
from evalstore.truth import reports


class Step(Struct):
    """From one version to the next."""

    old: Version
    new: Version
    summary: list[str]
    impact: Rows[ImpactRow]
    items: list[DiffRow]
    differing: int


def gather(
    selection: Selection, metric: object, with_items: bool, limits: Limits, left_out: list[str]
) -> tuple[list[Version], list[Step]]:
    """Newest first. The steps are those nearest to the version that the report uses."""
    versions = catalog.versions_of(selection.session, selection.version.dataset)
    pairs, here = list(pairwise(versions)), versions.index(selection.version)
    start = max(0, here - limits.truth_changes)
    steps = []
    for old, new in reversed(pairs[start : start + limits.truth_changes]):
        differences = reports.between(selection.session, old, new)
        moves = history.between(selection.session, old, new, metric)
        items = list(differences[:CHANGED_ITEMS]) if with_items else []
        summary = [*differences.notes, *moves.notes]
        steps.append(Step(old, new, summary, moves[: limits.table_rows], items, len(differences)))
    if len(steps) < len(pairs):
        left_out.append(f"The impact of {len(steps)} of {len(pairs):,} truth changes appears.")
    if steps and len(selection.runs) > limits.table_rows:
        left_out.append(f"The tables of impact hold the best {limits.table_rows} of {len(selection.runs):,} runs.")
    if len(versions) > VERSIONS:
        left_out.append(f"The newest {VERSIONS} of {len(versions):,} truth versions are listed.")
    return versions[::-1][:VERSIONS], steps
