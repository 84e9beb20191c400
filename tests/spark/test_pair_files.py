"""Spark reads and refuses untidy runs of ranking and matching as any ingest does."""

from spark.twins import ONE_CLUSTER, write

pytestmark = ONE_CLUSTER


def ranked(column, sign, name=str, **more):
    return [
        {"query_id": n, "doc_id": name(9 + place), column: sign * place / 2, **dict.fromkeys(more, place + 1)}
        for n in range(4)
        for place in range(3)
    ]


def test_ranking(twins):
    twins.both("add_truth", [{"id": n, "question": f"Query {n}", "relevant": ["9"]} for n in range(4)], primary="mrr")
    rising = write("rising.parquet", ranked("score", 1, rank=True))
    other = write("other.parquet", [{**row, "query": "Something else"} for row in ranked("score", -1)])
    assert all("--order" in message for message in twins.refusals(rising))
    assert all("--other-inputs" in message for message in twins.refusals(other))
    paths = [
        write("sound.parquet", ranked("score", -1, rank=True)),
        write("near.parquet", ranked("distance", 1)),
        write("floats.parquet", ranked("score", -1, "{}.0".format)),
    ]
    assert [row.value for row in (*twins.ingest(paths), *twins.ingest(rising, order="rank"))] == [1] * 4
    twins.assert_equal()
    twins.both("edit_truth", [{"id": 0, "relevant": ["10"]}])
    twins.rescore()
    twins.assert_equal()


def test_documents_in_another_case(twins):
    twins.both("add_truth", [{"id": n, "relevant": {"d9": 1, "D11": 0}} for n in range(4)], primary="mrr")
    path = write("upper.parquet", ranked("score", -1, "D{}".format))
    assert all("--normalizer" in message for message in twins.refusals(path))
    twins.both("edit_truth", normalizer="exact")
    assert twins.ingest(path)[0].value == 0
    twins.both("edit_truth", normalizer="standard")
    twins.rescore()
    assert twins.outside.leaderboard("d")[0].value == 1
    twins.assert_equal()


def test_matching(twins):
    twins.both("add_truth", [{"id": n, "matches": ["10"] * (n % 2)} for n in range(4)])
    pairs = [{"query_id": n, "target_id": t, "prediction": int(t == 10 and n % 2)} for n in range(4) for t in (10, 11)]
    words = [{"query_id": n, "target_id": ["None", "10.0"][n % 2]} for n in range(4)]
    assert [row.value for row in twins.ingest([write("a.parquet", pairs), write("b.parquet", words)])] == [1, 1]
    twins.assert_equal()
    unclear = [{"query_id": n, "target_id": "10", "kept": n % 2} for n in range(4)]
    assert all("--map label=kept" in message for message in twins.refusals(write("c.parquet", unclear)))
