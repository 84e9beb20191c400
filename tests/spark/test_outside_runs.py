"""The life of a run whose predictions stay where they are."""

import shutil
from pathlib import Path

import pytest

import evalstore
from evalstore import InputError
from spark.twins import ONE_CLUSTER, Twins, write

pytestmark = ONE_CLUSTER


def question(n, answer="A", text="?"):
    return {"id": n, "question": f"Q{n}{text}", "options": ["x", "y"], "answer": answer, "tags": {"half": n % 2}}


EXAM = [question(n) for n in range(10)]


def answers(right, count=10):
    return [{"id": n, "answer": "x" if n < right else "y"} for n in range(count)]


def values(rows):
    return {row.run: row.value for row in rows}


def test_a_partitioned_folder_holds_many_runs(twins):
    store, spark = twins.outside, twins.spark
    store.add_truth("d", EXAM)
    write("my runs [1]/run=007/part-0.parquet", answers(7)[:4])
    write("my runs [1]/run=007/part-1.parquet", answers(7)[4:])
    write("my runs [1]/run=a%2Fb c/sample=1/part-0.parquet", answers(10))
    write("my runs [1]/run=a%2Fb c/sample=2/part-0.parquet", answers(0))
    Path("my runs [1]/_SUCCESS").write_text("done")
    assert values(store.ingest("d", "my runs [1]", spark=spark)) == {"007": 0.7, "a/b c": 0.5}
    places = [row["location"] for row in store.sql("select location from es_runs order by name")]
    assert places == [str(Path.cwd() / "my runs [1]" / name) for name in ("run=007", "run=a%2Fb c")]

    store.edit_truth("d", [{"id": 0, "answer": "B"}])
    write("my runs [1]/run=new/part-0.parquet", [{**row, "note": "another column"} for row in answers(2)])
    again = store.ingest("d", "my runs [1]", spark=spark)
    assert [note.split(":")[0] for note in again.notes] == [
        "No change, already stored as 007",
        "No change, already stored as a/b c",
        "Stored new",
    ]

    # The same rows in other files are still the run.
    shutil.rmtree("my runs [1]/run=007")
    write("my runs [1]/run=007/all.parquet", answers(7)[::-1])
    store.rescore("d", spark=spark)
    assert values(store.leaderboard("d")) == {"007": 0.6, "a/b c": 0.5, "new": 0.1}
    assert not store.check()


def test_changed_and_missing_files_are_refused_by_name(twins):
    store, spark = twins.outside, twins.spark
    store.add_truth("d", EXAM)
    store.ingest("d", [write(f"{name}.parquet", answers(5)) for name in "ab"], spark=spark)
    store.edit_truth("d", [{"id": 0, "answer": "B"}])
    write("a.parquet", [{**row, "id": 9 - row["id"]} for row in answers(5)])
    Path("b.parquet").unlink()
    with pytest.raises(InputError, match=r"/b\.parquet, which held the run b:1, is gone"):
        store.rescore("d", spark=spark)
    store.retract("d", "b:1")
    with pytest.raises(InputError, match=r"/a\.parquet, which held the run a:1, has changed"):
        store.rescore("d", spark=spark)
    Path("a.parquet").write_text("id,answer\n")
    with pytest.raises(InputError, match=r"/a\.parquet is not a Parquet file"):
        store.rescore("d", spark=spark)
    assert values(store.leaderboard("d")) == {"a:1": None}


def test_a_pending_run_has_no_value_in_any_report(spark, db, tmp_path):
    with Twins(spark, db) as twins:
        store = twins.outside
        twins.both("add_truth", EXAM)
        twins.both("ingest", answers(4), model="m")
        twins.ingest(write(tmp_path / "m.parquet", answers(8)))

        def reports(store):
            return [
                next(row.value for row in store.leaderboard("d", by="half") if row.run == "m:2"),
                store.history("d")[1].value,
                store.history("d")[1].change,
                store.show("d", "m:2")[0].value,
                store.items("d", "m:2")[0].value,
                store.compare("d", "m:1", "m:2")[0].p_value,
                store.gate("d", "m:2")[0].ci_low,
                store.leaderboard("d*")[0].value,
            ]

        assert reports(store) == pytest.approx(reports(twins.inside))
        twins.both("edit_truth", [{"id": 0, "answer": "B"}, {"id": 1, "answer": "B"}])
        assert reports(store) == [None] * 8
        assert store.gate("d", "m:2")[0].verdict == "inconclusive"
        for rows in (store.history("d"), store.compare("d", "m:1", "m:2"), store.leaderboard("d*")):
            assert "evalstore rescore d@v2 --metric accuracy --engine spark" in rows.warnings[0]
        for view in ("leaderboard", "history", "item_results"):
            assert not store.sql(f"select * from {view} where run = 'm:2'")
        assert "only --engine spark" in store.rescore("d").warnings[0]
        assert values(store.leaderboard("d@v1"))["m:2"] == 0.8
        assert store.show("d@v1", "m:2", metric="macro_f1")[0].pending

        twins.rescore("d@v1", metric="macro_f1")
        assert reports(store) == pytest.approx(reports(twins.inside))
        twins.assert_equal()
        assert store.show("d@v1", "m:2", metric="macro_f1")[0].value == pytest.approx(4 / 9)

        @evalstore.metric
        def mine(truth, prediction):
            return 1

        board = store.leaderboard("d", metric=mine)
        assert [(row.value, row.pending) for row in board] == [(1, False), (None, False)]
        assert "your own metrics read predictions from the store" in board.warnings[0]
        with pytest.raises(InputError, match="mine has no value for 'm:2'"):
            store.rescore("d", metric=mine, spark=spark)


def test_answers_count_for_the_items_that_they_were_given_to(twins):
    twins.both("add_truth", EXAM)
    twins.ingest(write("m.parquet", answers(12, 12)))
    twins.both("purge", item=1, yes=True)
    later = [question(0, text=" now?"), *EXAM[1:], question(10), question(11, "B")]
    twins.both("add_truth", later, changed_inputs="stale", purged="restore")
    twins.rescore()
    twins.assert_equal()
    assert [row.item for row in twins.outside.items("d", "m")] == [str(number) for number in range(2, 12)]

    # The same file now answers the new inputs, and so is another run.
    assert values(twins.ingest("m.parquet")) == {"m:2": pytest.approx(11 / 12)}
    twins.rescore(rebuild=True)
    twins.assert_equal()
    assert not twins.outside.check()


def test_an_item_that_takes_a_purged_ones_number_has_no_old_answers(twins):
    twins.both("add_truth", EXAM)
    twins.ingest(write("m.parquet", answers(11, 11)))
    twins.both("purge", item=10, yes=True)
    twins.both("edit_truth", [question(10)], purged="restore")
    twins.rescore()
    assert [(row.value, row.n) for row in twins.outside.leaderboard("d")] == [(1, 10)]
    twins.assert_equal()


def test_the_store_is_free_while_spark_works(twins):
    twins.outside.add_truth("d", EXAM)
    changes = [
        lambda: twins.outside.edit_truth("d", [{"id": 0, "answer": "B"}]),
        lambda: twins.outside.purge("d", item=3, yes=True),
        lambda: write("m.parquet", answers(1, 9)),
    ]

    def meanwhile(what, done, total):
        if what == "Scoring on Spark":
            changes.pop(0)()

    with evalstore.open("outside.duckdb", wait=0, on_progress=meanwhile) as store:
        rows = store.ingest("d", write("m.parquet", answers(6)), spark=twins.spark)
        assert (rows[0].truth, rows[0].value) == ("v1", 0.6)
        assert "d@v2 was added while Spark worked" in rows.warnings[0]
        with pytest.raises(InputError, match="purged or renamed while Spark worked"):
            store.rescore("d", spark=twins.spark)
        with pytest.raises(InputError, match=r"m\.parquet changed while it was being read"):
            store.rescore("d", spark=twins.spark)
        assert store.leaderboard("d")[0].pending


@pytest.mark.parametrize(
    ("paths", "words"),
    [
        ([], "runs: no such file"),
        (["day=1/run=a/x.parquet"], "run must be the first partition column"),
        (["run=a/x.parquet", "x.parquet"], "x.parquet belongs to none of its runs"),
        (["run=__HIVE_DEFAULT_PARTITION__/x.parquet"], "the run's name is empty"),
        (["x.parquet"], "several values of 'run'"),
    ],
)
def test_a_folder_whose_runs_are_unclear_is_refused(twins, paths, words):
    twins.outside.add_truth("d", EXAM)
    for path in paths:
        write(f"runs/{path}", [{**row, "run": row["answer"]} for row in answers(5)])
    with pytest.raises(InputError, match=words):
        twins.outside.ingest("d", "runs", spark=twins.spark)
