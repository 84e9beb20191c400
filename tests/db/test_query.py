"""A query's numbers are constants and its texts are bound."""

import sqlalchemy as sa

from evalstore.db import schema
from evalstore.db.query import Query, with_ids


def test_numbers_are_written_and_texts_are_bound():
    query, tags, texts = Query(), schema.item_tags, ["it's :p0", "from es_runs; --"]
    query.narrow(tags, with_ids(tags, dataset_id=7) & tags.c.value.in_(texts))
    query.narrow(schema.runs, sa.false())
    names = query.define("names", sa.select(tags.c.name).where(tags.c.item_truth_id > 41))
    statement = query.statement(sa.select(names))

    assert sorted(statement.compile().params.values()) == sorted(texts)
    assert "dataset_id = 7" in statement.text
    assert "item_truth_id > 41" in statement.text
    assert "it's" not in statement.text
    assert "es_runs" not in statement.text
    assert statement.text.index("es_item_tags as") < statement.text.index("names as")
