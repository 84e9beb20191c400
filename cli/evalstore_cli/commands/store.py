"""Commands that list and rename datasets, and that verify, migrate, copy and purge a store."""

from typing import Annotated, Any

from evalstore import InputError, Rows
from evalstore.rows import FaultRow
from evalstore_cli import options, status
from evalstore_cli.commands.team import Datasets
from evalstore_cli.invocation import Invocation
from evalstore_cli.layouts import details, listings
from evalstore_cli.options import argument, option
from evalstore_cli.output.table import Column, Table


def datasets(app: Invocation) -> None:
    """List the datasets, each with its newest truth version.

    Examples:
        evalstore datasets --db evals.duckdb
    """
    app.show(app.store.datasets(), listings.datasets)


def rename(
    app: Invocation,
    dataset: Annotated[str, argument("OLD", "A dataset's name, or with --model a model's.")],
    new: Annotated[str, argument("NEW", "Its new name.")],
    model: Annotated[bool, option("--model", "Rename a model in every dataset, and the runs named after it.")] = False,
) -> None:
    """Rename a dataset or a model.

    Examples:
        evalstore rename exam exam-2026
        evalstore rename --model herom heron
    """
    if model:
        app.report(app.store.rename_model(dataset, new), listings.runs)
    else:
        app.report(app.store.rename(dataset, new), listings.datasets)


def check(app: Invocation) -> int:
    """Verify the store, and exit 1 if anything is wrong.

    Checks keys, references, digests, views, derived rows, and the stored scores of every version against the views.
    Each fault says whether 'rescore DATASET --rebuild' mends it.

    Examples:
        evalstore check
    """
    faults = app.store.check()
    if faults and app.format in (None, "table"):
        app.print(_faults(faults))
        app.tell(*faults.notes)
        app.warn(*faults.warnings)
    else:
        app.report(faults, _faults)
    return status.FAILED if faults else status.DONE


def upgrade(app: Invocation) -> None:
    """Migrate the store to this program's format.

    A DuckDB file is first copied aside, and a PostgreSQL store exported into the working directory. Corrected metrics
    are scored again. After a failure the store is as it was.

    Examples:
        evalstore upgrade
    """
    app.report(app.store.upgrade(), _plain)


def export(
    app: Invocation, folder: Annotated[str, argument("DIR", "A new or empty folder.")], dataset: Datasets = None
) -> None:
    """Write the store, or some datasets, as Parquet files.

    Every version and run is included, and your own tables and views, as they are at one moment. The files are as
    private as the store. 'copy' makes a store from the folder, and 'merge' adds it to one. With --dataset, nothing of
    any other dataset is written, nor your own tables.

    Examples:
        evalstore export backups/2026-12-01
        evalstore export for-ben --dataset exam
    """
    app.report(app.store.export(folder, dataset=dataset or ()), _plain)


def copy(
    app: Invocation,
    source: Annotated[str, argument("SOURCE", "A DuckDB file, a postgresql:// URL, or an export's folder.")],
    target: Annotated[str, argument("TARGET", "A new DuckDB file, or the URL of an empty database.")],
) -> None:
    """Copy a whole store, or an export, into a new store.

    Examples:
        evalstore copy evals.duckdb postgresql://me@server/evals
        evalstore copy backups/2026-12-01 restored.duckdb
    """
    if not source:
        raise InputError("SOURCE is empty. Give a file, a postgresql:// URL or an export's folder.")
    app.db = source
    app.report(app.store.copy(target), _plain)


def purge(
    app: Invocation,
    dataset: options.Dataset,
    run: Annotated[str | None, argument("RUN", "Only this run, or this model's latest.")] = None,
    item: Annotated[str | None, option("--item ID", "Only this item, and its predictions in every run.")] = None,
    yes: Annotated[bool, option("--yes", "Go ahead. Without it, only say what would be removed.")] = False,
) -> None:
    """Remove a dataset, a run or an item for good.

    It goes from every version and from the store's files, and any backup by 'upgrade' that holds it is deleted. Later
    files do not bring a purged item back. To hide a run and keep it, use 'retract'.

    Examples:
        evalstore purge exam --item 17 --yes
        evalstore purge exam heron:2 --yes
    """
    app.report(app.store.purge(dataset, run, item=item, yes=yes), _plain)


def _faults(rows: Rows[FaultRow]) -> Table:
    columns = [
        Column("dataset", [row.dataset or "" for row in rows], "name"),
        Column("subject", [row.subject for row in rows], "name"),
        Column("rebuild mends", ["yes" if row.mendable else "no" for row in rows], "word"),
        Column("fault", [row.fault for row in rows], "prose"),
    ]
    return Table(columns, empty="No faults.")


def _plain(rows: Rows[Any]) -> Table:
    return details.query(rows.fields, [[row[field] for field in rows.fields] for row in rows])
