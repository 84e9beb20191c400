"""Cases small enough to work out on paper, which hold the oracles to the definitions too."""

from math import inf, log

import pytest

import evalstore
from oracles.agreement import close


def values(store, dataset, metrics, run="m", **options):
    return [row.value for row in store.show(dataset, run, metric=metrics.split(), **options)]


def by_item(store, dataset, metric):
    return {row.item: row.value for row in store.items(dataset, "m", metric=metric)}


def test_spans_overlap_by_position(store):
    context = "😀 Paris and Paris"
    spans = {"same": (2, 7), "elsewhere": (12, 17), "touching": (7, 11), "one_shared": (6, 11)}
    store.add_truth(
        "d", [{"id": name, "context": context, "answers": [{"text": "Paris", "start": 2}]} for name in spans]
    )
    rows = [{"id": name, "answer": context[a:b], "start": a, "end": b} for name, (a, b) in spans.items()]
    store.ingest("d", rows, model="m")
    assert by_item(store, "d", "accuracy@1") == {"same": 1, "elsewhere": 0, "touching": 0, "one_shared": 1}
    assert by_item(store, "d", "EM") == {"same": 1, "elsewhere": 1, "touching": 0, "one_shared": 0}

    store.ingest("d", [*rows[1:], {"id": "same", "answer": "Paris"}], model="one_unplaced")
    assert values(store, "d", "accuracy@1 em", "one_unplaced") == [None, 0.5]
    store.add_truth("texts", [{"id": name, "context": context, "answers": ["Paris"]} for name in spans])
    store.ingest("texts", rows, model="m")
    assert values(store, "texts", "accuracy@1 em_no_answer total_no_answer best_f1") == [None, None, 0, None]


def test_blank_candidates_abstain_alike_on_every_engine(store):
    blanks = {"empty": "", "space": "  ", "no_break": "\u00a0", "line": "\n", "article": "the"}
    store.add_truth("d", [{"id": name, "answers": []} for name in [*blanks, "missing"]], task="qa", normalizer="squad")
    store.ingest("d", blanks, model="m")
    assert by_item(store, "d", "em") == {**dict.fromkeys(blanks, 1), "missing": 0}
    assert by_item(store, "d", "accuracy@1") == {**dict.fromkeys(blanks, 1), "article": 0, "missing": 0}


def test_golds_that_normalise_to_nothing(store):
    truth = {"only": ["The", "..."], "beside": ["the", "cat"], "withheld": ["a"]}
    store.add_truth("d", [{"id": name, "answers": golds} for name, golds in truth.items()], normalizer="squad")
    store.ingest("d", dict.fromkeys(truth, ""), model="m", no_answer_scores={"only": 0, "beside": 1, "withheld": 2})
    assert by_item(store, "d", "f1") == {"only": 1, "beside": 0, "withheld": 0}
    assert values(store, "d", "total_text_answer") == [3]


def test_probabilities_on_a_bin_edge_and_at_zero(store):
    store.add_truth("d", [{"id": name, "options": ["x", "y"], "answer": "A"} for name in "abc"])
    given = {"a": [0.7, 0.3], "b": [0.25, 0.75], "c": [0.0, 1.0]}
    store.ingest("d", [{"id": name, "probabilities": p} for name, p in given.items()], model="m")
    ece = (abs(1 - 0.7 - 0.75) + 1) / 3
    loss = -(log(0.7) + log(0.25) + log(1e-15)) / 3
    assert values(store, "d", "ece log_loss brier") == close([ece, loss, (0.18 + 1.125 + 2) / 3])


def test_a_stated_answer_wins_and_an_incomplete_loss_is_unranked(store):
    store.add_truth("d", [{"id": name, "options": ["x", "y"], "answer": "B"} for name in "ab"])
    rows = [{"id": "a", "answer": "B", "logits": [0, -inf]}, {"id": "b", "logits": [1, 1]}]
    assert store.ingest("d", rows, model="m")[0].tied == 1
    assert values(store, "d", "accuracy accuracy@1 accuracy@2") == [0.5, 0, 1]
    store.ingest("d", [{"id": "a", "logits": [0, 9]}], model="half")
    store.ingest("d", [{"id": name, "logits": [0, 1]} for name in "ab"], model="good")
    board = store.leaderboard("d", metric="log_loss")
    assert [(row.model, row.rank) for row in board] == [("good", 1), ("m", 2), ("half", None)]
    assert board[2].value is None


def test_grade_zero_can_be_relevant_and_still_gains_nothing(store):
    store.add_truth("d", [{"id": "q", "relevant": {"a": 0, "b": -1}}], min_grade=0)
    store.ingest("d", {"q": ["b", "a", "a"]}, model="m")
    assert values(store, "d", "mrr ndcg judged@4 bpref precision@3") == close([0.5, 0, 1, 1, 1 / 3])
    for name in ("ndcg@0", "ndcg@-1", "ndcg@1.5", "precision"):
        with pytest.raises(evalstore.InputError):
            store.show("d", "m", metric=name)


def test_broken_segments_and_chained_ties(store):
    answers = {"f": "F", "eg": "EG", "afc": "AFC", "none": "", "twin": "Z", "whole": "XYZ"}
    targets = [("X", "same", None), ("Y", "same", "t"), ("Z", "other", "t")]
    truth = [{"id": name, "matches": list("X" if name in ("twin", "whole") else "EFG")} for name in answers]
    store.add_truth("d", truth + [{"target_id": name, "text": text, "tie": tie} for name, text, tie in targets])
    store.ingest("d", {name: list(letters) for name, letters in answers.items()}, model="m")
    assert by_item(store, "d", "accuracy") == {"f": 1, "eg": 1, "afc": 0, "none": 0, "twin": 1, "whole": 1}
    assert by_item(store, "d", "accuracy_strict") == {"f": 1, "eg": 1, "afc": 0, "none": 0, "twin": 0, "whole": 1}
    assert values(store, "d", "precision recall total_partly_right") == close([4 / 5, 4 / 6, 1])
    store.ingest("d", {"f": []}, model="silent")
    assert values(store, "d", "precision recall f1", "silent") == [None, 0, 0]


def test_pairs_that_are_absent_from_a_sample_are_its_empty_answer(store):
    store.add_truth("d", [{"query_id": name, "target_id": "t"} for name in "ab"], task="matching")

    def pairs(**samples):
        return [{"query_id": name, "sample": s, "target_id": "t"} for name, some in samples.items() for s in some]

    assert "no rows in some of the 4 samples" in store.ingest("d", pairs(a=range(4), b=[2]), model="m").warnings[0]
    assert by_item(store, "d", "accuracy") == {"a": 1, "b": 0.25}
    assert by_item(store, "d", "pass@2") == close({"a": 1, "b": 0.5})
    assert store.ingest("d", pairs(a=[1, 2], b=[3, 4]), model="single_draws")[0].value == 1
