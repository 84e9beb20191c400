"""On PostgreSQL, the work for one run must not grow with the other runs in the store."""

import pytest
import sqlalchemy as sa

import evalstore
from evalstore.db import catalog
from evalstore.db.database import Database
from evalstore.db.query import select_all
from evalstore.db.schema import metadata
from evalstore.scoring.item_scores import define_computed_scores, item_metrics, scoped_query
from evalstore.scoring.metric_catalog import MetricCatalog
from evalstore.scoring.slicing import WHOLE
from evalstore.scoring.summaries import ScoreSource
from evalstore.tasks import TASKS

EXAMPLES = {
    "qa": ({"answers": ["x y"]}, lambda n: {"answer": f"x {n}", "no_answer_score": 0.5}),
    "choice": ({"options": ["w", "x"], "answer": "A"}, lambda n: {"logits": [n, 3]}),
    "ranking": ({"relevant": ["x"]}, lambda n: {"ranked": [str(n), "x"]}),
    "matching": ({"matches": ["x"]}, lambda n: {"matches": [str(n)]}),
}
OF_RUNS = [name for name, table in metadata.tables.items() if "run_id" in table.c and not table.primary_key.columns]


def rows_read(session, query, select):
    """For each table of predictions or scores, the most rows that one scan of it touched."""
    ((plans,),) = session.connection.execute(
        sa.text(f"explain (analyze, format json) {query.sql(select)}"), query.params
    )
    nodes, most = [plans[0]["Plan"]], {}
    for node in nodes:
        nodes += node.get("Plans", [])
        if (table := node.get("Relation Name")) in OF_RUNS:
            touched = sum(node.get(key, 0) for key in ("Actual Rows", "Rows Removed by Filter"))
            most[table] = max(most.get(table, 0), touched * node["Actual Loops"])
    return most


@pytest.mark.parametrize("task", EXAMPLES)
def test_scoring_one_run_reads_only_its_rows(new_postgres, task):
    url, (label, predict), items = new_postgres(), EXAMPLES[task], [f"i{number}" for number in range(40)]
    store = evalstore.open(url)
    store.add_truth("d", [{"id": item, **label} for item in items], task=task)
    for number in range(5):
        store.ingest("d", [{"id": item, **predict(number)} for item in items], model=f"m{number}")

    with Database(url).read() as session:
        version = catalog.find_version(session, "d")
        run, metric_catalog = catalog.runs_of(session, version.dataset)[2], MetricCatalog(session, version.dataset)
        own = {
            name: session.column(sa.text(f"select count(*) from {name} where run_id = {run.run_id}"))[0]
            for name in OF_RUNS
        }
        metrics = item_metrics(
            metric_catalog.find(m.name.replace("^K", "^2").replace("@K", "@2").replace("@N", "@2"))
            for m in TASKS[task].metrics
        )
        scoring = scoped_query(version, [run])
        define_computed_scores(scoring, metrics, [run])
        summing = ScoreSource(session, version).query([run], metric_catalog.chosen([], version), WHOLE)
        for query, select in ((scoring, select_all("computed_scores")), (summing, select_all("mean_scores"))):
            read = rows_read(session, query, select)
            assert any(read.values())
            assert {table: rows for table, rows in read.items() if rows > own[table]} == {}
