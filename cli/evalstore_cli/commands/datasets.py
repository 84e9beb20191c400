"""Commands for whole datasets."""

from typing import Annotated

from evalstore_cli import options
from evalstore_cli.invocation import Invocation
from evalstore_cli.layouts import listings
from evalstore_cli.options import argument


def datasets(app: Invocation) -> None:
    """List the datasets, each with its newest truth version.

    Examples:
        evalstore datasets --db evals.duckdb
    """
    app.show(app.store.datasets(), listings.datasets)


def rename(app: Invocation, dataset: options.Dataset, new: Annotated[str, argument("NEW", "Its new name.")]) -> None:
    """Rename a dataset.

    Examples:
        evalstore rename exam exam-2026
    """
    app.report(app.store.rename(dataset, new), listings.datasets)
