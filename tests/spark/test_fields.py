"""Responses that are ranked lists, and lists that their own query leads, on Spark."""

import pytest

from evalstore import InputError
from spark.twins import ONE_CLUSTER, write

pytestmark = ONE_CLUSTER


def test_ranked_responses_and_identical_ids(twins):
    twins.both("add_truth", [{"id": name, "relevant": ["gout"]} for name in "ab"], task="ranking")
    own = [
        {"query_id": name, "doc_id": doc, "score": score}
        for name in "ab"
        for doc, score in ((name, 2.0), ("gout", 1.0))
    ]
    with pytest.raises(InputError, match="--ignore-identical-ids"):
        twins.outside.ingest("d", write("own.parquet", own), spark=twins.spark)
    twins.ingest([write("m.parquet", [{"id": name, "response": "1. Flu\n2. **Gout**: hot"} for name in "ab"])])
    twins.assert_equal()
    assert twins.outside.leaderboard("d", metric="mrr")[0].value == 0.5
