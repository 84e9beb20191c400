"""Input that is well formed, but that would score as its author did not mean, is never taken in silence."""

import pytest

TRUTH = {
    "ranking": [{"id": "q", "relevant": ["Flu", "10", "007"]}, {"id": "r", "relevant": ["x"]}],
    "matching": [{"id": "q", "matches": ["Flu", "10", "007"]}, {"id": "r", "matches": ["x"]}],
}


@pytest.mark.parametrize("task", TRUTH)
def test_lookalikes_of_the_truths_ids_are_named(store, task):
    store.add_truth("d", TRUTH[task])
    for given, words in [
        *[({"q": ["flu"], "r": ["x"]}, "'flu' is not 'Flu'")] * (task == "matching"),
        ({"q": ["D10"], "r": ["Dx"]}, "none of its"),
    ]:
        (warning,) = store.ingest("d", given, model="m").warnings
        assert words in warning
    for given in ({"q": ["other", "100"], "r": ["x"]}, {"q": [], "r": []}):
        assert store.ingest("d", given, model="m").warnings == ()


def test_answers_decide_against_is_impossible(store):
    truth = [
        {"id": "a", "answers": [], "is_impossible": False},
        {"id": "b", "answers": ["x"], "is_impossible": True},
        {"id": "c", "is_impossible": True},
    ]
    assert "in 2 items is_impossible contradicts" in store.add_truth("d", truth).warnings[0]
    assert store.ingest("d", {"a": "", "b": "x", "c": ""}, model="m")[0].n == 3
    assert store.leaderboard("d")[0].value == 1
