"""A model that runs on must not stall an ingest. Work that grew with the square of the length would never end here."""

import pytest


def test_an_answer_and_a_gold_of_a_megabyte(store):
    words = [f"w{number}" for number in range(200_000)]
    store.add_truth("d", [{"id": "q", "answers": [" ".join(words[:150_000])]}], task="qa")
    (row,) = store.ingest("d", {"q": " ".join(words[50_000:])}, model="m")
    assert row.value == pytest.approx(2 / 3)
