"""Rows mean on Spark what they mean in any ingest, although no executor sees a whole file."""

import json
from pathlib import Path

import pyarrow as pa
import pytest

from evalstore import InputError
from spark.twins import ONE_CLUSTER, write

pytestmark = ONE_CLUSTER

SEARCH = [{"id": n, "relevant": {"9": 2, "10": 1, "11": 0}} for n in range(12)]
QUESTIONS = [{"id": f"q{n}", "question": "?", "context": "the red fox", "answers": ["red fox"]} for n in range(12)]
SUMS = [{"id": n, "question": f"Sum {n}?", "options": ["2", "1", "40"], "answer": "AB"[n % 2]} for n in range(30)]


def scored_rows(name=str, **more):
    return [
        {"query_id": n, "doc_id": name(d), "score": (n * d) % 4 / 2, **more} for n in range(11) for d in range(8, 13)
    ]


def test_every_shape_of_a_ranking_run(twins):
    from evalstore.spark import files
    from evalstore.spark.parts import ReadPlan
    from evalstore.spark.reading import RunReader
    from evalstore.spark.scans import RunInput
    from evalstore.spark.session import open_workspace
    from evalstore.tasks import TASKS
    from evalstore.tasks.runs import RunOptions
    from evalstore.text.reading import Reading
    from support.files import known_truth

    twins.both("add_truth", SEARCH)
    plain = [*scored_rows(int), scored_rows(int)[0]]
    by_document = pa.schema([("id", pa.float64()), ("ranked", pa.map_(pa.string(), pa.float32()))])
    paths = [
        write("plain.parquet", plain),
        write("padded.parquet", [{**row, "doc_id": f" {row['doc_id']}"} for row in plain]),
        write("lists.parquet", [{"ID": n, "ranked": [None, [], ["10", "10", "9"]][n % 3]} for n in range(12)]),
        write("maps.parquet", [{"id": n, "ranked": {"9": n / 7, "11": 1.0}} for n in range(12)], by_document),
        write("rows.parquet", [{"qid": n, "docno": d} for d in (11, 9, 8, 10) for n in range(12)]),
    ]
    rows = twins.ingest(paths)
    twins.assert_equal()

    # The first two differ only in who reads them: Spark itself, or the general reader.
    assert rows[0].value == rows[1].value
    with open_workspace(twins.spark, None) as workspace:
        sources = enumerate(files.find_runs(twins.spark, paths[:2]))
        plan = ReadPlan(TASKS["ranking"], RunOptions(), known_truth("ranking"), {1: Reading()}, {})
        reading = RunReader(workspace, [RunInput(*each, plan) for each in sources], 12)
    assert [reading.fingerprints[number].is_plain for number in (0, 1)] == [True, False]


def test_bad_ranking_runs_are_refused_in_the_same_words(twins):
    twins.both("add_truth", SEARCH)
    unscored = [{**row, "score": None if row["doc_id"] == "9" else 1.0} for row in scored_rows()]
    bad = {
        "row 52: the score is missing": unscored,
        "repeated with another score": [*scored_rows(), {"query_id": 3, "doc_id": "9", "score": 7.0}],
        "none of its ids": [{"query_id": "x", "doc_id": "9", "score": 1.0}],
        "--map query_id=COLUMN": [{"topic": 1, "doc_id": "9", "score": 1.0}],
    }
    for words, rows in bad.items():
        expected, found = twins.refusals(write("bad.parquet", rows))
        assert expected.startswith(found), "Spark lacks only --by-row"
        assert words in found
    assert not twins.outside.runs("d")


def test_twenty_errors_come_back_each_with_its_file_and_row(twins):
    twins.both("add_truth", QUESTIONS)
    write("run/one.parquet", [{"id": "q1", "answer": "fox"}, {"id": None, "answer": "fox"}])
    write("run/two.parquet", [{"id": f"q{n % 12} ", "answer": f"guess {n}"} for n in range(48)])
    with pytest.raises(InputError) as refused:
        twins.outside.ingest("d", "run", spark=twins.spark)
    first, *lines = str(refused.value).splitlines()
    assert (first, len(lines)) == ("run has more than 20 problems:", 20)
    assert lines[0] == "  one.parquet row 2: the id is missing."
    assert lines[1].startswith("  two.parquet row 2: the id 'q1' is repeated with another prediction")


def test_numbers_are_judged_over_the_whole_file(twins):
    twins.both("add_truth", SUMS)
    numbers = [{"id": n, "guess": "12"[n % 2]} for n in range(30)]
    expected, found = twins.refusals(write("indexes.parquet", numbers), map={"answer": "guess"})
    assert found.partition("such as")[0] == expected.partition("such as")[0]
    assert "30 answers are numbers" in found

    # One row shows that this file gives the options' texts.
    texts = write("texts.parquet", [*numbers[:-1], {"id": 29, "guess": "40"}])
    rows = twins.ingest(["indexes.parquet", texts], map={"answer": "guess"}, index_base=1)
    assert [row.value for row in rows] == [1, 0]
    twins.both("edit_truth", [{"id": n, "answer": "B"} for n in range(0, 20, 2)])
    twins.rescore()
    twins.assert_equal()


def test_a_sample_that_one_query_lacks_is_its_empty_answer(twins):
    twins.both("add_truth", [{"query_id": n, "target_id": "t"} for n in range(8)], task="matching")
    rows = [{"query_id": n, "target_id": "t", "sample": 2} for n in range(8)]
    assert twins.ingest(write("m.parquet", [*rows, {**rows[0], "sample": 1}]))[0].value == 9 / 16


def test_no_answer_scores_nested_answers_and_a_changed_normalizer(twins):
    twins.both("add_truth", QUESTIONS)
    guesses = ["The Red fox", "red fox", "fox\0"]
    nested = [
        {"task": "qa", "predictions": [{"id": f"q{n}", "answers": [{"answer": guesses[n % 3]}]}]} for n in range(12)
    ]
    Path("odds.json").write_text(json.dumps({f"q{n}": n / 10 for n in range(10)}))
    rows = twins.ingest(write("farm.parquet", nested), no_answer_scores="odds.json", no_answer_threshold=0.65)
    assert any("U+FFFD in 4 texts" in warning for warning in rows.warnings)

    twins.both("add_truth", QUESTIONS, normalizer="exact")
    twins.rescore()
    twins.assert_equal()
    assert twins.outside.leaderboard("d")[0].value < rows[0].value

    Path("odds.json").write_text("{}")
    with pytest.raises(InputError, match=r"odds\.json has changed"):
        twins.rescore(metric="em@2")


def test_a_large_run_is_cut_only_between_items_and_runs():
    from evalstore.spark.parts import PART_BYTES, cut_into_parts

    keys = [(1, "a")] * 5 + [(1, "b")] * 2 + [(1, "c"), (2, "c")]
    table = pa.Table.from_pylist([{"run_id": run, "key": key, "text": "x" * (PART_BYTES // 4)} for run, key in keys])
    parts = [(run, "".join(part["key"].to_pylist())) for run, part in cut_into_parts(table.to_batches(2))]
    assert parts == [(1, "aaaaa"), (1, "bbc"), (2, "c")]
