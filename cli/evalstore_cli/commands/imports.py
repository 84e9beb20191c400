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
    task: Annotated[
        str | None, option("--task qa|choice", "Make such a dataset of a log's items, and score its responses here.")
    ] = None,
    primary: options.Primary = None,
    model: options.Model = None,
    run: options.RunName = None,
    date: Annotated[str | None, option("--date DATE", "In ISO 8601 and UTC. Default: the log's date.")] = None,
    param: options.Param = None,
    tag: options.Tag = None,
    replace: options.Replace = False,
    subset: Annotated[
        bool, option("--subset", "Plain scores: the run was asked only the items in the file. Others do not count 0.")
    ] = False,
    unscored: Annotated[
        str | None, option("--unscored zero|skip|keep", "Plain scores: what a blank, or a -1 for failure, counts as.")
    ] = None,
    split: Annotated[str | None, option("--split NAME", "HELM: the split. Default: the scenario's main one.")] = None,
    join: options.Join = False,
    repeats: options.Repeats = None,
    by_row: options.ByRow = False,
    tag_column: options.TagColumn = None,
    map: Annotated[
        list[str] | None,
        option("--map FIELD=COLUMN", "Read a field from another column, or from a field of a log's item. Repeatable."),
    ] = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    normalizer: options.Normalizer = None,
    extract: options.Extract = None,
    stop: options.Stop = None,
    extract_gold: options.ExtractGold = None,
    index_base: options.IndexBase = None,
    answers: options.Answers = None,
    other_inputs: options.OtherInputs = None,
) -> None:
    """Store another harness's logs, or plain per-item scores.

    Reads lm-evaluation-harness, Inspect, HELM and Every Eval Ever, and makes a dataset of each task. Plain scores are
    rows with an id and numeric columns, and need --dataset. In a qa or choice dataset, a log's responses are
    scored here too, so that they follow a corrected label.

    Examples:
        evalstore import lm_eval_output/
        evalstore import gsm8k.eval --task qa
        evalstore import judged.csv --dataset summaries --model heron
    """
    rows = app.store.import_logs(
        paths,
        dataset=dataset,
        task=task,
        primary=primary,
        model=model,
        run=run,
        date=date,
        params=options.pairs("--param", param),
        tags=tag or (),
        replace=replace,
        subset=subset,
        unscored=unscored,
        split=split,
        join=join,
        repeats=repeats,
        by_row=by_row,
        tag_column=tag_column or (),
        map=options.pairs("--map", map),
        encoding=encoding,
        sheet=sheet,
        normalizer=normalizer,
        extract=extract,
        stop=stop,
        extract_gold=extract_gold,
        index_base=index_base,
        answers=answers,
        other_inputs=other_inputs,
    )
    app.report(rows, listings.ingested)
