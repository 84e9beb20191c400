"""The command that runs a user's query."""

from itertools import chain, islice
from typing import Annotated

from evalstore_cli import options
from evalstore_cli.invocation import Invocation
from evalstore_cli.layouts import listings
from evalstore_cli.options import argument, option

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
        app.print(listings.query(fields, first[:_ROWS_IN_A_TABLE]), notes=notes if has_more else [])
    else:
        app.stream(fields, first)
