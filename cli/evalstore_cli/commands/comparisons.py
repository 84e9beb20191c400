"""Commands that test one run against another."""

from typing import Annotated

from evalstore_cli import options, status
from evalstore_cli.invocation import Invocation
from evalstore_cli.layouts import comparisons, items
from evalstore_cli.options import argument, option

_STATUSES = {"pass": status.DONE, "fail": status.FAILED, "inconclusive": status.INCONCLUSIVE}


def compare(
    app: Invocation,
    dataset: options.Version,
    a: Annotated[str, argument("A", "A run's name, or a model's name for its latest run.")],
    b: Annotated[str, argument("B", "The run to compare with it.")],
    flips: Annotated[bool, option("--flips", "List the items whose score differs, with both predictions.")] = False,
    metric: options.Metrics = None,
    where: options.Where = None,
    by: options.By = None,
) -> None:
    """Test whether two runs really differ.

    The test is of B minus A, paired by item. A difference of percentages is in points.

    Examples:
        evalstore compare exam magpie heron
        evalstore compare exam heron:3 heron:4 --flips
    """
    conditions = options.conditions(where)
    if flips:
        app.show(app.store.compare(dataset, a, b, metric=metric, where=conditions, by=by, flips=True), items.flips)
    else:
        app.show(app.store.compare(dataset, a, b, metric=metric, where=conditions, by=by), comparisons.compare)


def gate(
    app: Invocation,
    dataset: options.Version,
    run: options.Run,
    against: Annotated[
        str | None, option("--against BASE", "A run, or tag:NAME. Default: the model's previous run.")
    ] = None,
    margin: Annotated[
        float, option("--margin X", "The drop to tolerate. Default: 0.01, which is one percentage point.")
    ] = 0.01,
    metric: options.Metrics = None,
    where: options.Where = None,
) -> int:
    """Fail a build if a run has regressed.

    Exits 0 if the run is shown to be within the margin on every metric, 1 if it is shown to be worse than that on
    any, and 3 if the data cannot tell. With --format markdown, the output is ready to post on a pull request.

    Examples:
        evalstore gate exam heron
        evalstore gate exam heron --against tag:production --format markdown
    """
    rows = app.store.gate(dataset, run, against=against, margin=margin, metric=metric, where=options.conditions(where))
    app.show(rows, comparisons.gate)
    return _STATUSES[comparisons.overall(rows)]
