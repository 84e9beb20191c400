"""Commands that read scores: rankings, history, comparisons and SQL."""

from functools import partial
from itertools import chain, islice
from typing import Annotated, Any

from evalstore import Rows
from evalstore_cli import options, status
from evalstore_cli.invocation import Invocation
from evalstore_cli.layouts import details, scores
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
    shared_items: Annotated[bool, option("--shared-items", "Rank all runs on the items that they share.")] = False,
    average: Annotated[
        str | None, option("--average macro|micro", "For a suite: weigh datasets equally (the default), or items.")
    ] = None,
) -> None:
    """Rank a dataset's runs, or the models on a suite.

    The first --metric ranks, or else the dataset's primary metric. Only the runs that were asked the most items, the
    same ones, have a rank. A suite averages each model's latest runs, and leaves a model unranked if it lacks one of
    the datasets.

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
        shared_items=shared_items,
        average=average,
    )
    app.show(rows, scores.leaderboard if "run" in rows.fields else scores.suite)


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
    app.show(app.store.items(dataset, run, metric=metric, where=options.conditions(where), wrong=wrong), details.items)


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

    A run's change is from the same model's previous run, on the items that both were asked. So neither a label fix nor
    an added item looks like progress.

    Examples:
        evalstore history exam --model heron --as-scored
        evalstore history exam --plot history.svg
    """
    method = app.store.history if plot is None else partial(app.store.plot_history, output=plot)
    rows = method(dataset, model=model, metric=metric, where=options.conditions(where), by=by, as_scored=as_scored)
    app.show(rows, scores.history)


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

    The test is of B minus A, paired by item, on the items that both were asked. A difference of percentages is in
    points.

    Examples:
        evalstore compare exam magpie heron
        evalstore compare exam heron:3 heron:4 --flips
    """
    conditions = options.conditions(where)
    if flips:
        app.show(app.store.compare(dataset, a, b, metric=metric, where=conditions, by=by, flips=True), details.flips)
    else:
        app.show(app.store.compare(dataset, a, b, metric=metric, where=conditions, by=by), scores.compare)


def gate(
    app: Invocation,
    dataset: options.Version,
    run: options.Run,
    against: Annotated[
        str | None, option("--against BASE", "A run, or tag:NAME. Default: the model's previous run.")
    ] = None,
    margin: Annotated[
        list[float] | None,
        option("--margin X", "The drop to tolerate: one for all metrics, or one for each. Default: 0.01, one point."),
    ] = None,
    metric: options.Metrics = None,
    where: options.Where = None,
) -> int:
    """Fail a build if a run has regressed.

    Exits 0 if the run is shown to be within the margin on every metric, 1 if it is shown to be worse than that on
    any, and 3 if the data cannot tell. With --format markdown, the output is ready to post on a pull request.

    Without --against, a run also fails if it is shown to be worse than its model's best earlier run. Tagging a run
    `accepted` starts afresh from it.

    Examples:
        evalstore gate exam heron
        evalstore gate exam heron --against tag:production --format markdown
    """
    conditions = options.conditions(where)
    rows = app.store.gate(dataset, run, against=against, margin=margin or 0.01, metric=metric, where=conditions)
    app.show(rows, scores.gate)
    return _STATUSES[scores.overall(rows)]


_ROWS_IN_A_TABLE = 1000


def sql(
    app: Invocation,
    query: Annotated[str, argument("QUERY", "One statement; - reads it from standard input.")],
    timeout: Annotated[float, option("--timeout SECONDS", "Stop the query after this long. Default: 60.")] = 60,
) -> None:
    """Run one read-only query.

    The public views are leaderboard, history, item_results, leaderboard_all, item_results_all, runs, run_params,
    run_tags, predictions, item_tags, truth_answers, tie_groups and broken_groups. A table shows the first 1,000 rows;
    the other formats stream them all.

    Examples:
        evalstore sql "select run, value from leaderboard where metric = 'f1'"
        evalstore sql - --format csv < query.sql
    """
    as_table = app.format in (None, "table")
    with app.store.stream_sql(options.query_in(query) if query == "-" else query, timeout=timeout) as (fields, rows):
        first = list(islice(rows, _ROWS_IN_A_TABLE + 1))
        has_more = len(first) > _ROWS_IN_A_TABLE
        if has_more and not as_table:
            app.stream(fields, chain(first, rows))
            return
    # A short result is printed with the store closed, so that a pager holds no lock.
    if as_table:
        notes = [f"These are the first {_ROWS_IN_A_TABLE:,} rows. --format csv, json or markdown gives them all."]
        app.print(details.query(fields, first[:_ROWS_IN_A_TABLE]), notes=notes if has_more else [])
    else:
        app.stream(fields, first)
