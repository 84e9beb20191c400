"""Commands for a store that several people write to: its log, undoing and merging."""

from typing import Annotated

from evalstore_cli import options
from evalstore_cli.commands.truth import Label, Note
from evalstore_cli.invocation import Invocation
from evalstore_cli.layouts import listings
from evalstore_cli.options import argument, option

Version = Annotated[str, argument("VERSION", "A version's label or digest.")]
Datasets = Annotated[list[str] | None, option("--dataset NAME", "Only this dataset. Repeatable.")]


def log(app: Invocation, dataset: Annotated[str | None, argument("DATASET", "Only this dataset.")] = None) -> None:
    """List who changed what and when, oldest first.

    Examples:
        evalstore log
        evalstore log exam --format json
    """
    app.show(app.store.log(dataset), listings.events)


def revert(app: Invocation, dataset: options.Dataset, version: Version, label: Label = None, note: Note = None) -> None:
    """Undo one version's changes, and keep the later ones.

    The result is a new version. If a later version changed the same item, nothing is done.

    Examples:
        evalstore truth revert exam v2
    """
    app.report(app.store.revert_truth(dataset, version, label=label, note=note), listings.versions)


def apply(
    app: Invocation,
    dataset: options.Dataset,
    version: Version,
    conflicts: Annotated[
        str | None, option("--conflicts ours|theirs", "Which stands where both changed an item.")
    ] = None,
    label: Label = None,
    note: Note = None,
) -> None:
    """Apply the edits of a merged version to the newest.

    Where both stores had edited the labels, 'merge' keeps the other's version beside the newest. This makes a new
    version with the edits of both.

    Examples:
        evalstore truth apply exam v2-ben
    """
    rows = app.store.apply_truth(dataset, version, conflicts=conflicts, label=label, note=note)
    app.report(rows, listings.versions)


def merge(
    app: Invocation,
    source: Annotated[str, argument("SOURCE", "A DuckDB file, a postgresql:// URL, or an export's folder.")],
    dataset: Datasets = None,
    dry_run: Annotated[bool, option("--dry-run", "Say what would be done, and change nothing.")] = False,
) -> None:
    """Take in the versions, runs and log of another store.

    What is here already is not added again, and nothing purged comes back. Where both stores edited the labels, this
    one's newest version stays the newest. All of it is merged, or nothing.

    Examples:
        evalstore merge ben.duckdb --dry-run
        evalstore merge exports/exam --dataset exam
    """
    app.report(app.store.merge(source, dataset=dataset or (), dry_run=dry_run), listings.merged)
