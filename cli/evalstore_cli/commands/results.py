"""Commands that read scores."""

from functools import partial
from typing import Annotated, Any

from evalstore import Rows
from evalstore_cli import options
from evalstore_cli.invocation import Invocation
from evalstore_cli.layouts import leaderboards, scores
from evalstore_cli.layouts.history import history as history_layout
from evalstore_cli.layouts.items import items as items_layout
from evalstore_cli.options import argument, option


def leaderboard(
    app: Invocation,
    dataset: Annotated[str, argument("DATASET", "NAME, NAME@VERSION, or a suite: a pattern or a comma list.")],
    metric: options.Metrics = None,
    where: options.Where = None,
    by: options.By = None,
    as_of: Annotated[str | None, option("--as-of DATE", "Only runs up to the end of that day.")] = None,
    per_model: options.PerModel = None,
    tag: Annotated[list[str] | None, option("--tag TAG", "Only runs with this tag. Repeatable.")] = None,
    param: Annotated[
        list[str] | None, option("--param KEY=VALUE", "Only runs with this parameter. Repeatable.")
    ] = None,
    limit: options.Limit = None,
    significance: options.Significance = False,
    average: Annotated[
        str | None, option("--average macro|micro", "For a suite: weigh datasets equally (the default), or items.")
    ] = None,
) -> None:
    """Rank a dataset's runs, or the models on a suite.

    The first --metric ranks, or else the dataset's primary metric. A suite averages each model's latest runs, and
    leaves a model unranked if it lacks one of the datasets.

    Examples:
        evalstore leaderboard squad --metric f1 --metric em
        evalstore leaderboard exam@v1 --per-model best --significance
        evalstore leaderboard 'mmlu_*' --average micro
    """
    rows: Rows[Any] = app.store.leaderboard(
        dataset,
        metric=metric,
        where=options.conditions(where),
        by=by,
        as_of=as_of,
        per_model=per_model,
        tags=tag or (),
        params=options.pairs("--param", param),
        limit=limit,
        significance=significance,
        average=average,
    )
    app.show(rows, leaderboards.leaderboard if "run" in rows.fields else leaderboards.suite)


def show(
    app: Invocation,
    dataset: options.Version,
    run: options.Run,
    metric: options.Metrics = None,
    where: options.Where = None,
    by: options.By = None,
) -> None:
    """Show one run's metrics, with 95% intervals.

    Examples:
        evalstore show squad reader
        evalstore show exam heron:2 --metric accuracy --by subject
    """
    app.show(app.store.show(dataset, run, metric=metric, where=options.conditions(where), by=by), scores.show)


def items(
    app: Invocation,
    dataset: options.Version,
    run: options.Run,
    wrong: Annotated[bool, option("--wrong", "Only items short of a full score.")] = False,
    metric: options.OneMetric = None,
    where: options.Where = None,
) -> None:
    """List a run's items, with prediction and truth.

    Examples:
        evalstore items exam heron --wrong --where subject=anatomy
    """
    app.show(app.store.items(dataset, run, metric=metric, where=options.conditions(where), wrong=wrong), items_layout)


def history(
    app: Invocation,
    dataset: options.Version,
    model: Annotated[str | None, option("--model NAME", "Only this model's runs.")] = None,
    metric: options.Metrics = None,
    where: options.Where = None,
    by: options.By = None,
    as_scored: Annotated[
        bool, option("--as-scored", "Add each run's value on the version that was newest when it was ingested.")
    ] = False,
    plot: Annotated[str | None, option("--plot FILE", "Also write the chart, as .svg or .png.")] = None,
) -> None:
    """List and chart runs by date, all on one truth version.

    A run's change is from the same model's previous run, so a label fix never looks like progress.

    Examples:
        evalstore history exam --model heron --as-scored
        evalstore history exam --plot history.svg
    """
    method = app.store.history if plot is None else partial(app.store.plot_history, output=plot)
    rows = method(dataset, model=model, metric=metric, where=options.conditions(where), by=by, as_scored=as_scored)
    app.show(rows, history_layout)
