"""In a column of single ids, brackets are part of the id unless quotes make a list."""

import pytest

import evalstore

IDS = ["[1]", "[1.50]", "[true]", "[a]", "{a}", "{1: 2}"]


@pytest.fixture
def memory():
    with evalstore.open(":memory:") as store:
        yield store


@pytest.mark.parametrize("name", IDS)
def test_a_target_keeps_its_brackets(memory, name):
    memory.add_truth("d", [{"query_id": "q", "target_id": name}, {"query_id": "r", "target_id": "1"}])
    memory.ingest("d", [{"query_id": query, "target_id": name} for query in "qr"], model="m")
    assert {row.item: row.value for row in memory.items("d", "m")} == {"q": 1, "r": 0}
    memory.edit_truth("d", [{"query_id": "r", "target_id": name}])
    assert [row["matches"] for row in memory.export_truth("d")] == [[name], [name]]


@pytest.mark.parametrize("name", IDS)
def test_a_judged_document_keeps_its_brackets(memory, name):
    memory.add_truth("d", [{"id": "q", "relevant": ["a"]}])
    memory.edit_truth("d", [{"query_id": "q", "doc_id": name, "grade": 2}])
    assert [row["relevant"] for row in memory.export_truth("d")] == [{"a": 1, name: 2}]


def test_quotes_make_a_list_and_bare_numbers_are_refused(memory):
    memory.add_truth("d", [{"query_id": "q", "target_id": "['1', '2']"}, {"query_id": "r", "target_id": "[]"}])
    assert [row["matches"] for row in memory.export_truth("d")] == [["1", "2"], []]
    with pytest.raises(evalstore.InputError, match="may be one id or several"):
        memory.ingest("d", [{"query_id": "q", "target_id": "[1, 2]"}], model="m")
