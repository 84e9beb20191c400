"""Files of several models, nested fields and other spellings of ids mean on Spark what they mean in any ingest."""

from pathlib import Path

import pytest

from evalstore import InputError
from spark.twins import ONE_CLUSTER, write

pytestmark = ONE_CLUSTER


def test_a_row_for_each_model_and_ids_in_other_spellings(twins):
    twins.both("add_truth", [{"id": f"00{n}", "relevant": ["10"]} for n in range(3)], primary="mrr")
    rows = [
        {"model": model, "query_id": n, "doc_id": doc, "score": 1.0}
        for model, doc in (("bad", "9"), ("good", "10.0"))
        for n in range(3)
    ]
    assert [(row.model, row.value) for row in twins.ingest(write("all.parquet", rows))] == [("bad", 0), ("good", 1)]
    twins.both("edit_truth", [{"id": "000", "relevant": ["9"]}])
    twins.rescore()
    twins.assert_equal()
    expected, found = twins.refusals(write("apart.parquet", [rows[0], rows[-1]]))
    assert expected == found


def test_a_struct_for_each_model(twins):
    twins.both("add_truth", [{"id": n, "answers": ["x"]} for n in range(2)], task="qa")
    rows = [{"meta": {"key": n}, "A": {"said": ["?", "x"]}, "b": {"said": ["xy"[n]]}} for n in range(2)]
    found = twins.ingest(write("wide.parquet", rows), map={"id": "meta.key", "answer": "{model}.said.0"})
    assert [(row.model, row.value) for row in found] == [("A", 0), ("b", 0.5)]


def test_a_delta_table_is_refused(twins):
    twins.both("add_truth", [{"id": 1, "answers": ["x"]}], task="qa")
    write("lake/table/run=a/part-0.parquet", [{"id": 1, "answer": "x"}])
    Path("lake/table/_delta_log").mkdir()
    Path("lake/table/_delta_log/00000000000000000000.json").write_text("{}")
    for path in ("lake", "lake/table", "lake/table/run=a"):
        with pytest.raises(InputError, match="Delta"):
            twins.outside.ingest("d", path, spark=twins.spark)
