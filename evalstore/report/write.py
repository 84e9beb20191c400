"""`report`: reads the store, closes it, then draws and writes the page."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from evalstore.db.database import Database
from evalstore.errors import counted
from evalstore.report import limits
from evalstore.report.gather import contents
from evalstore.report.output import OutputFile
from evalstore.report.page import Page
from evalstore.results import Rows
from evalstore.rows import DatasetRow, fields_of

_REMARKS_REPEATED = 10


def report(
    database: Database,
    dataset: str | None,
    output: str | os.PathLike[str],
    wanted: Sequence[object],
    with_items: bool,
    title: str | None,
) -> Rows[DatasetRow]:
    file = OutputFile(output, database)
    gathered = contents.gather(database, dataset, wanted, with_items)
    page = Page(gathered, title, database.progress)
    # The limits count rows, and leave room for ordinary names. Many datasets of very long ones need this too.
    while len(html := page.render()) >= limits.PAGE_BYTES and gathered.sections:
        del gathered.sections[len(gathered.sections) * 3 // 4 :]
    file.write(html)
    rows = [
        DatasetRow(
            d.version.dataset.name, d.version.dataset.task, d.version.label, d.version.n, d.runs, d.metric.metric
        )
        for d in gathered.datasets
    ]
    size = f"{len(html) / 1e6:.1f} MB" if len(html) >= 1e6 else f"{len(html) / 1e3:.0f} KB"
    written = (
        f"Wrote {file.name} ({size}): {counted(len(rows), 'dataset')}, {counted(sum(r.runs for r in rows), 'run')}."
    )
    left_out = _in_brief({section.version.title: section.left_out for section in gathered.sections})
    warnings = _in_brief({section.version.title: section.warnings for section in gathered.sections})
    return Rows(rows, fields_of(DatasetRow), notes=[written, *page.left_out(), *left_out], warnings=warnings)


def _in_brief(by_dataset: Mapping[str, Sequence[str]]) -> list[str]:
    """Says once what holds for several datasets, and leaves a long list to the page."""
    datasets: dict[str, list[str]] = {}
    for title, texts in by_dataset.items():
        for text in texts:
            datasets.setdefault(text, []).append(title)
    remarks = [
        f"{titles[0]}{f' and {len(titles) - 1:,} more' * (len(titles) > 1)}: {text}"
        for text, titles in datasets.items()
    ]
    more = len(remarks) - _REMARKS_REPEATED
    return remarks if more <= 1 else [*remarks[:_REMARKS_REPEATED], f"The page has {more:,} more such remarks."]
