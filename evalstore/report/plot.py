"""`history --plot`: the history chart as a file of its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from evalstore.analysis.history import of_selection
from evalstore.db.database import Database
from evalstore.errors import InputError
from evalstore.report.gather.timeline import truth_changes
from evalstore.report.output import OutputFile
from evalstore.results import Rows
from evalstore.rows import HistoryRow
from evalstore.scoring.selection import open_selection
from evalstore.scoring.slicing import Slicing


def history(
    database: Database,
    dataset: str,
    output: str | os.PathLike[str],
    model: str | None,
    wanted: Sequence[object],
    slicing: Slicing,
    as_scored: bool,
) -> Rows[HistoryRow]:
    file = OutputFile(output, database)
    kind = Path(file.name).suffix.lower().removeprefix(".")
    if kind not in ("svg", "png"):
        raise InputError(f"A chart's file must end in .svg or .png, and {file.name} does not.")
    with open_selection(database, dataset, slicing) as selection:
        rows, changes = of_selection(selection, model, wanted, as_scored), truth_changes(selection)
    if all(row.value is None for row in rows):
        raise InputError(" ".join([f"There is nothing to chart: no run has a score on {rows.title}.", *rows.warnings]))
    from evalstore.report.charts import standalone

    image, warnings = standalone.history_image(rows, changes, slicing.by, kind)
    file.write(image)
    rows.notes = (*rows.notes, f"Wrote {file.name}.")
    rows.warnings = (*rows.warnings, *warnings)
    return rows
