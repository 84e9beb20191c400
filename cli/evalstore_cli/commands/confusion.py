"""The command that prints a confusion matrix."""

from evalstore import Rows
from evalstore.rows import ConfusionRow
from evalstore_cli import options
from evalstore_cli.invocation import Invocation
from evalstore_cli.output.table import Column, Table


def confusion(app: Invocation, dataset: options.Version, run: options.Run, where: options.Where = None) -> None:
    """Show which classes a run takes for which.

    The classes are the options' texts where all items have the same options. Otherwise they are letters, which show a
    bias for a position.

    Examples:
        evalstore confusion exam heron
    """
    app.show(app.store.confusion(dataset, run, where=options.conditions(where)), _matrix)


def _matrix(rows: Rows[ConfusionRow]) -> Table:
    counts = {(row.gold, row.predicted): row.n for row in rows}
    golds = list(dict.fromkeys(row.gold for row in rows))
    answers = sorted(dict.fromkeys([*golds, *(row.predicted for row in rows)]), key=lambda answer: answer is None)
    cells = {answer: [f"{round(counts.get((gold, answer), 0), 2):,}" for gold in golds] for answer in answers}
    columns = [Column("(none)" if answer is None else answer, own) for answer, own in cells.items()]
    return Table([Column("gold", golds, "name"), *columns], ["a column for each answer"], empty="No items.")
