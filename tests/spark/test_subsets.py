"""An external run is scored on the items that it was asked, as a stored one is."""

from spark.twins import ONE_CLUSTER, write

pytestmark = ONE_CLUSTER


def test_subsets_and_added_items(twins):
    def questions(ids):
        return [{"id": n, "question": f"Q{n}", "answers": ["x"]} for n in ids]

    rows = [{"id": n, "sample": s, "answer": "xy"[n == 1 and s == 2]} for n in (0, 1, 4) for s in (1, 2)]
    twins.both("add_truth", questions(range(4)))
    twins.ingest(write("some.parquet", rows), subset=True)
    twins.ingest(write("lazy.parquet", rows))
    twins.both("edit_truth", questions((4, 5)))
    twins.rescore(metric="pass^2")
    for store in (twins.inside, twins.outside):
        found = store.leaderboard("d", metric="pass^2")
        assert [(row.rank, row.model, row.n, row.value) for row in found] == [
            (1, "lazy", 5, 0.4),
            (None, "some", 3, 2 / 3),
        ]
        assert len(store.sql("select * from item_results where metric = 'em'")) == 8
        assert store.check() == []
