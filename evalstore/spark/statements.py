"""Runs a statement that was built from the view files, translated into Spark's SQL."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping

import sqlglot
from pyspark.sql import DataFrame
from sqlglot import exp

from evalstore.spark.workspace import Workspace

_BOUND = re.compile(r":(p\d+)\b")


def run_statement(
    workspace: Workspace, statement: str, table: Callable[[str], DataFrame], params: Mapping[str, object] | None = None
) -> DataFrame:
    """Runs the statement on Spark. `table` gives each of the store's tables that it reads.

    Spark would compute a common table expression again for each use, so those with several uses are computed first.
    """
    select = exp.replace_placeholders(sqlglot.parse_one(_BOUND.sub(r"$\1", statement), read="duckdb"), **params or {})
    assert isinstance(select, exp.Query)
    steps = {cte.alias: cte.this for cte in select.ctes}
    for clause in [clause for clause in select.find_all(exp.With) if clause.parent is select]:
        clause.pop()
    uses = Counter(relation.name for query in (*steps.values(), select) for relation in _relations(query))
    views = {name: workspace.view(name, table(name)) for name in uses if name not in steps}

    def frame(query: exp.Query) -> DataFrame:
        for relation in list(_relations(query)):
            relation.replace(exp.table_(views[relation.name], alias=relation.alias_or_name))
        return workspace.spark.sql(query.sql("spark", unsupported_level=sqlglot.ErrorLevel.RAISE))

    for name, query in steps.items():
        # A step that reads only small tables costs less to repeat than to keep.
        is_shared = uses[name] > 1 and name not in ("es_cutoffs", "es_scored_items")
        views[name] = workspace.view(name, workspace.settled(frame(query)) if is_shared else frame(query))
    return frame(select)


def _relations(query: exp.Query) -> Iterator[exp.Table]:
    """Finds the tables and steps that a query reads, other than its own common table expressions."""
    own = {cte.alias for cte in query.find_all(exp.CTE)}
    return (relation for relation in query.find_all(exp.Table) if relation.name not in own)
