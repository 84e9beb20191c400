"""Commands that keep suites under names."""

from typing import Annotated

from evalstore_cli.invocation import Invocation
from evalstore_cli.layouts import details
from evalstore_cli.options import argument, option

Name = Annotated[str, argument("NAME", "The suite's name.")]


def add(
    app: Invocation,
    name: Name,
    datasets: Annotated[list[str], argument("DATASET", "NAME, NAME@VERSION, or a pattern, which is matched now.")],
    average: Annotated[
        str, option("--average macro|micro", "Weigh datasets equally (the default), or items.")
    ] = "macro",
    replace: Annotated[bool, option("--replace", "Replace a suite of that name.")] = False,
) -> None:
    """Keep a suite under a name.

    leaderboard, compare, gate and history then take that name in place of a dataset's.

    Examples:
        evalstore suite add medical medqa medmcqa pubmedqa
        evalstore suite add mmlu 'mmlu_*' --average micro
    """
    app.report(app.store.add_suite(name, datasets, average=average, replace=replace), details.suites)


def list_(app: Invocation) -> None:
    """List the kept suites.

    Examples:
        evalstore suite list
    """
    app.show(app.store.suites(), details.suites)


def remove(app: Invocation, name: Name) -> None:
    """Forget a suite, and keep its datasets.

    Examples:
        evalstore suite remove medical
    """
    app.report(app.store.remove_suite(name), details.suites)
