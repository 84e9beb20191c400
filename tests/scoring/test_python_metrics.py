"""Users' own metrics, written in Python."""

import subprocess
import sys

import pytest

import evalstore
from evalstore.scoring.custom import digest

TRUTH = [{"id": name, "answers": [gold], "tags": {"half": half}} for name, gold, half in ("a1x", "b5x", "c9y", "d2y")]


def within(tolerance):
    @evalstore.metric(name="close")
    def close(item, prediction):
        """The number is near the gold."""
        return abs(float(prediction.answer) - float(item.answers[0])) <= tolerance

    return close


@pytest.fixture
def filled(store):
    store.add_truth("d", TRUTH, task="qa")
    store.ingest("d", {"a": "1", "b": "6", "c": "0"}, model="old")
    store.ingest("d", {"a": "2", "b": "6", "c": "8", "d": "4"}, model="new")
    return store


def values(rows):
    return {row.model: row.value for row in rows}


def test_it_works_like_a_built_in_metric_and_a_read_stores_nothing(filled):
    close = within(1)
    board = filled.leaderboard("d", metric=[close, "em"], significance=True)
    assert [(row.model, row.metric, row.value) for row in board] == [
        ("new", "close", 0.75),
        ("new", "em", 0),
        ("old", "close", 0.5),
        ("old", "em", 0.25),
    ]
    assert {row.slice: row.value for row in filled.show("d", "old", metric=close, by="half")} == {"x": 1, "y": 0}
    assert [row.item for row in filled.compare("d", "old", "new", metric=close, flips=True)] == ["c"]
    assert filled.gate("d", "new", against="old", metric=close)[0].verdict == "inconclusive"
    with pytest.raises(evalstore.InputError, match="Unknown metric"):
        filled.leaderboard("d", metric="close")


def test_stored_scores_answer_by_name_and_the_rest_are_pending(filled):
    filled.rescore("d", metric=within(1))
    assert values(filled.leaderboard("d", metric="close")) == {"new": 0.75, "old": 0.5}
    assert values(filled.leaderboard("d", metric="close", where={"half": "y"})) == {"new": 0.5, "old": 0}

    filled.ingest("d", {"a": "1"}, model="late")
    board = filled.leaderboard("d", metric="close")
    assert (board[2].model, board[2].value, board[2].pending, board[2].rank) == ("late", None, True, None)
    assert "rescore" in board.warnings[0]

    filled.edit_truth("d", [{"id": "c", "answers": ["0"]}])
    assert all(row.pending for row in filled.leaderboard("d", metric="close"))
    filled.rescore("d", metric=within(1))
    assert values(filled.leaderboard("d", metric="close")) == {"new": 0.5, "old": 0.75, "late": 0.25}
    assert values(filled.leaderboard("d@v1", metric="close"))["new"] == 0.75
    with pytest.raises(evalstore.InputError, match="keeps no code"):
        filled.rescore("d", metric="close")


def test_a_changed_function_is_a_new_revision(filled):
    filled.rescore("d", metric=within(1))
    assert values(filled.leaderboard("d", metric=within(2))) == {"new": 1, "old": 0.5}
    filled.rescore("d", metric=within(0))
    assert values(filled.sql("select model, value from leaderboard where metric = 'close'")) == {"new": 0, "old": 0.25}
    assert filled.metrics("close")[0].revision == 2
    filled.rescore("d", metric=within(1))
    assert filled.metrics("close")[0].revision == 1
    assert values(filled.leaderboard("d", metric="close")) == {"new": 0.75, "old": 0.5}


@pytest.mark.parametrize("result", [ZeroDivisionError("no luck"), float("nan"), "0.5", None])
def test_a_failure_names_the_item_and_stores_nothing(filled, result):
    @evalstore.metric
    def fragile(item, prediction):
        if item.id != "d":
            return 1
        if isinstance(result, Exception):
            raise result
        return result

    with pytest.raises(evalstore.InputError, match="fragile failed on item 'd' of run new:1"):
        filled.rescore("d", metric=[within(1), fragile])
    assert not filled.sql("select * from leaderboard where metric in ('close', 'fragile')")


def test_unmarked_functions_and_taken_names_are_refused(filled):
    with pytest.raises(evalstore.InputError, match=r"@evalstore\.metric"):
        filled.leaderboard("d", metric=len)
    with pytest.raises(evalstore.InputError, match="another metric named 'f1'"):
        filled.leaderboard("d", metric=evalstore.metric(name="F1")(lambda item, prediction: 1))


@pytest.mark.parametrize(
    ("task", "truth", "run", "answers", "predicted"),
    [
        ("choice", {"options": ["w", "x"], "answer": "B"}, {"logits": [0.5, 2]}, ["B"], (["B", "A"], [2, 0.5])),
        (
            "ranking",
            {"relevant": {"x": 1, "y": 2, "z": 0}},
            {"ranked": ["z", "x"]},
            ["y", "x"],
            (["z", "x"], [None] * 2),
        ),
        ("matching", {"matches": ["s", "t"]}, {"matches": ["t"]}, ["s", "t"], (["t"], [None])),
    ],
)
def test_what_a_function_receives(task, truth, run, answers, predicted):
    seen = []

    @evalstore.metric
    def spy(item, prediction):
        seen.append((item.answers, (prediction.answers, prediction.scores)))
        return 2.5

    rows = evalstore.score([{"id": "q", **truth}], [{"id": "q", **run}], task=task, metric=spy)
    assert (rows[0].value, seen) == (2.5, [(answers, predicted)])


MODULE = """
import evalstore

LIMITS = {"most": 1}

def distance(a, b):
    return abs(float(a) - float(b))

@evalstore.metric
def close(item, prediction):
    return distance(prediction.answer, item.answers[0]) <= LIMITS["most"]
"""


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("    return distance(", "    # Near enough.\n    return distance(", True),
        ('"most": 1', '"most": 2', False),
        ("float(a) - float(b)", "float(a) + float(b)", False),
        ("<=", "<", False),
        ("@evalstore.metric", "@evalstore.metric(version=2)", False),
    ],
)
def test_the_digest_follows_helpers_and_constants(tmp_path, old, new, is_same):
    digests = []
    for name, text in (("before.py", MODULE), ("after.py", MODULE.replace(old, new))):
        (tmp_path / name).write_text(text)
        namespace = {"__name__": "mine"}
        exec(compile(text, tmp_path / name, "exec"), namespace)
        digests.append(digest(namespace["close"]))
    assert (digests[0] == digests[1]) == is_same


def test_the_command_line_loads_a_function_and_finds_its_scores_again(filled, db, tmp_path):
    (tmp_path / "mine.py").write_text(MODULE)
    for _ in range(2):
        command = [sys.executable, "-P", "-m", "evalstore_cli", "rescore", "d", "--metric", "mine:close", "--db", db]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert values(filled.leaderboard("d", metric="close")) == {"new": 0.75, "old": 0.5}
    assert filled.metrics("close")[0].revision == 1
