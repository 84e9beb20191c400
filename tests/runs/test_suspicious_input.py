"""Input that is well formed, but that would score as its author did not mean, is never taken in silence."""

import pytest

from evalstore import InputError

TRUTH = {
    "ranking": [{"id": "q", "relevant": ["Flu", "10", "007"]}, {"id": "r", "relevant": ["x"]}],
    "matching": [{"id": "q", "matches": ["Flu", "10", "007"]}, {"id": "r", "matches": ["x"]}],
}


@pytest.mark.parametrize("task", TRUTH)
def test_lookalikes_of_the_truths_ids_are_named(store, task):
    store.add_truth("d", TRUTH[task])
    for given, words in [
        ({"q": ["flu"], "r": ["x"]}, "'flu' is not 'Flu'"),
        ({"q": ["D10"], "r": ["Dx"]}, "none of its"),
    ]:
        (warning,) = store.ingest("d", given, model="m").warnings
        assert words in warning
    for given in ({"q": ["other", "100"], "r": ["x"]}, {"q": [], "r": []}):
        assert store.ingest("d", given, model="m").warnings == ()


def test_a_known_document_beyond_the_rows_seen_counts(store, monkeypatch):
    monkeypatch.setattr("evalstore.tasks.ranking.predictions.IDS_SEEN", 1)
    store.add_truth("d", TRUTH["ranking"])
    assert store.ingest("d", {"q": ["a", "b"], "r": ["c", "x", "d"]}, model="m").warnings == ()


def test_a_word_for_no_match_is_named(store):
    store.add_truth("d", TRUTH["matching"])
    (warning,) = store.ingest("d", {"q": ["10"], "r": ["None"]}, model="m").warnings
    assert "'None' was read as a target's id" in warning


def test_pairs_marked_as_no_match(store):
    pairs = [{"query_id": "q", "target_id": "a", "Label": 1}, {"query_id": "q", "target_id": "b", "Label": 0}]
    with pytest.raises(InputError, match="row 2: 'label' says that this pair is no match"):
        store.add_truth("d", pairs)
    store.add_truth("d", pairs[:1])
    with pytest.raises(InputError, match="no match"):
        store.edit_truth("d", pairs)
    assert "no match in 1 row" in store.ingest("d", pairs, model="m").warnings[0]
    assert store.add_truth("tagged", pairs[1:], tag_column="label")[0].n == 1


def test_grades_that_are_probabilities(store):
    truth = [{"id": "q", "relevant": [["flu", 0.6], ["cold", 0.4]]}]
    assert "the highest grade is 0.6" in store.add_truth("d", truth).warnings[0]
    assert "between 0 and 1" in store.edit_truth("d", [{"id": "r", "relevant": {"gout": 1}}]).warnings[0]
    assert store.add_truth("lowered", truth, min_grade=0.01).warnings == ()


def test_distances_given_as_scores(store):
    store.add_truth("d", TRUTH["ranking"][1:])

    def warnings(*scores):
        rows = [{"query_id": "r", "doc_id": "xyz"[n], "rank": n + 1, "score": s} for n, s in enumerate(scores)]
        return store.ingest("d", rows[::-1], model="m").warnings

    assert "as distances do" in warnings(0.1, 0.1, 0.9)[0]
    assert warnings(0.9, 0.5, 0.1) == warnings(1, 1, 1) == warnings(0.5, 0.9, 0.1) == ()


def test_answers_decide_against_is_impossible(store):
    truth = [
        {"id": "a", "answers": [], "is_impossible": False},
        {"id": "b", "answers": ["x"], "is_impossible": True},
        {"id": "c", "is_impossible": True},
    ]
    assert "in 2 items is_impossible contradicts" in store.add_truth("d", truth).warnings[0]
    assert store.ingest("d", {"a": "", "b": "x", "c": ""}, model="m")[0].n == 3
    assert store.leaderboard("d")[0].value == 1
