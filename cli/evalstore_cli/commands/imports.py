"""The command that stores other tools' logs and scores."""

from typing import Annotated

from evalstore_cli import options
from evalstore_cli.invocation import Invocation
from evalstore_cli.layouts import listings
from evalstore_cli.options import argument, option


def import_(
    app: Invocation,
    paths: Annotated[list[str], argument("PATH", "Log files, or folders that hold them.")],
    dataset: Annotated[
        str | None, option("--dataset NAME", "The dataset, where there is one task. Default: the task's name.")
    ] = None,
    model: options.Model = None,
    run: options.RunName = None,
    date: Annotated[str | None, option("--date DATE", "In ISO 8601 and UTC. Default: the log's date.")] = None,
    param: options.Param = None,
    tag: options.Tag = None,
    replace: options.Replace = False,
    tag_column: options.TagColumn = None,
    map: options.Map = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Store another harness's logs, or plain per-item scores.

    Reads lm-evaluation-harness, Inspect, HELM and Every Eval Ever, and makes a dataset of each task. Plain scores are
    rows with an id and numeric columns, and need --dataset.

    Examples:
        evalstore import lm_eval_output/
        evalstore import judged.csv --dataset summaries --model heron
    """
    rows = app.store.import_logs(
        paths,
        dataset=dataset,
        model=model,
        run=run,
        date=date,
        params=options.pairs("--param", param),
        tags=tag or (),
        replace=replace,
        tag_column=tag_column or (),
        map=options.pairs("--map", map),
        encoding=encoding,
        sheet=sheet,
    )
    app.report(rows, listings.ingested)
