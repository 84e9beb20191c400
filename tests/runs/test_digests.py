"""A run's digest shows any change to its predictions, on either engine, and survives a purge."""

import pytest

import evalstore
from support import sample

ALTERATIONS = {
    "qa": "update es_qa_predictions set start_offset = 3 where start_offset is null",
    "choice": "update es_choice_logits set logit = logit + 1e-9 where choice = 0",
    "ranking": "update es_ranking_predictions set doc = doc || ' ' where doc = 'd1'",
    "matching": "update es_match_predictions set score = 0",
    "logged": "update es_logged_samples set prediction = 'other'",
}


def altered(db):
    return {fault.dataset for fault in evalstore.open(db).check() if "altered" in fault.fault and not fault.mendable}


def test_an_altered_prediction_is_found_and_never_blessed(filled):
    sample.execute(filled, *ALTERATIONS.values())
    assert altered(filled) == set(ALTERATIONS)
    store = evalstore.open(filled)
    store.rescore("qa", rebuild=True)
    store.purge("qa", item="a", yes=True)
    assert "qa" in altered(filled)


@pytest.mark.parametrize("change", ["set response = response || '.'", "set sample = sample + 1"])
def test_an_altered_response_is_found(db, change):
    store = evalstore.open(db)
    store.add_truth("d", [{"id": "a", "options": ["x", "y"], "answer": "B"}])
    store.ingest("d", [{"id": "a", "response": "Étude. The answer is (B)"}], model="m")
    assert store.check() == []
    sample.execute(db, f"update es_responses {change}")
    assert altered(db) == {"d"}


def test_the_same_run_has_one_digest_in_every_store(new_postgres):
    rows = [{"query_id": q, "doc_id": f"é{n}", "score": s} for q in "qr" for n, s in enumerate([-0.0, 1e-300, -2.5])]
    digests = set()
    for db, order in ((":memory:", 1), (new_postgres(), -1)):
        with evalstore.open(db) as store:
            store.add_truth("d", [{"id": query, "relevant": ["é1"]} for query in "qr"[::order]])
            store.ingest("d", rows[::order], model="m")
            digests.add(store.sql("select digest from es_runs")[0].digest)
    assert len(digests) == 1
