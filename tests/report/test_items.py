"""What the page shows of flipped items, and that --no-items shows none of it."""

import pytest

from evalstore import InputError


def texts(side):
    return [line["text"] for line in side["lines"]]


def test_an_answer_is_marked_at_its_offsets_or_else_where_it_first_occurs(duck, write):
    context = "😀 Paris, Texas is not Paris, France."
    truth = [{"id": "a", "question": "?", "context": context, "answers": [{"text": "France", "start": 29}]}]
    duck.add_truth("d", truth, task="qa")
    duck.ingest("d", {"a": "France"}, model="right")
    duck.ingest("d", [{"id": "a", "answer": "Paris", "start": 22, "end": 27}], model="placed")
    duck.ingest("d", {"a": "Paris"}, model="unplaced")
    duck.ingest("d", {"a": "Lyon"}, model="inventive")
    duck.ingest("d", [{"id": "a", "answer": "France", "no_answer_score": 5}], model="shy")
    card = write(duck).cards()["a"]
    assert card["truth"]["passage"] == ["😀 Paris, Texas is not Paris, ", "France", "."]
    assert card["placed:1"]["passage"] == ["😀 Paris, Texas is not ", "Paris", ", France."]
    assert card["unplaced:1"]["passage"][0] == "😀 "
    assert "first of 2 places" in card["unplaced:1"]["note"]
    assert card["inventive:1"]["note"] == "Not in the context."
    assert texts(card["shy:1"]) == ["(no answer)"]
    assert "withheld “France”" in card["shy:1"]["note"]


def test_matching_shows_pieces_ties_and_copies(store, write):
    targets = [{"id": name, "text": text} for name, text in {"e": "one", "f": "two", "g": "two", "x": "other"}.items()]
    queries = [{"id": name, "text": "one two"} for name in ("q", "copy")]
    gold = [{"query_id": "q", "target_id": target} for target in "ef"]
    store.add_truth("d", gold, task="matching", queries=queries, targets=targets)
    store.ingest("d", [{"id": "q", "matches": ["g"]}], model="twin")
    store.ingest("d", [{"id": "q", "matches": ["e", "x"]}], model="partly")
    card = write(store).cards()["q"]
    groups = [(line["target"], line.get("heading")) for line in card["truth"]["lines"]]
    assert groups == [("e", "piece 1 of 2"), ("f", "piece 2 of 2, tie of 2"), ("g", None)]
    assert "2 copies" in card["truth"]["note"]
    assert [(line["text"], line["accepted"]) for line in card["partly:1"]["lines"]] == [("one", True), ("other", False)]


def test_a_ranking_marks_what_is_relevant_from_the_lowest_grade(store, write):
    store.add_truth("d", [{"id": "q", "relevant": {"flu": 2, "cold": 1}}], task="ranking", min_grade=2)
    store.ingest("d", [{"id": "q", "ranked": ["flu", "cold"]}], model="a")
    store.ingest("d", [{"id": "q", "ranked": ["gout"]}], model="b")
    card = write(store).cards()["q"]
    assert texts(card["truth"]) == ["flu"]
    assert card["a:1"]["lines"] == [{"text": "flu", "accepted": True}, {"text": "cold", "accepted": False}]


def test_missing_and_invalid_choices_are_called_so(duck, add_exam, write):
    add_exam(duck, right=40)
    duck.ingest("exam", [{"id": "q0", "response": "No idea"}, {"id": "q1", "response": "(B)"}], model="poor")
    cards = write(duck).cards()
    assert [texts(cards[f"q{i}"]["poor:1"]) for i in range(3)] == [["(invalid prediction)"], ["no"], ["(missing)"]]
    assert cards["q0"]["poor:1"]["note"] == "No idea"


def secret_datasets(store):
    qa = {"id": "SECRET-id", "question": "SECRET?", "context": "SECRET one two", "answers": ["SECRET one"]}
    choice = {"id": "SECRET-id", "question": "SECRET?", "options": ["SECRET a", "SECRET b"], "answer": "A"}
    ranking = {"id": "SECRET-id", "relevant": ["SECRET-flu"]}
    matching = {"id": "SECRET-id", "text": "SECRET query", "matches": ["SECRET-t1"]}
    for task, item, label, field, right, wrong in (
        ("qa", qa, "answers", "answer", "SECRET two", "SECRET three"),
        ("choice", choice, "answer", "answer", "B", "A"),
        ("ranking", ranking, "relevant", "ranked", ["SECRET-cold"], ["SECRET-gout"]),
        ("matching", matching, "matches", "matches", ["SECRET-t2"], ["SECRET-t3"]),
    ):
        # A tag with a value for each item is no slice, but more of the item's text.
        items = [item | {"tags": {"who": "SECRET-1"}}, item | {"id": "SECRET-2", "tags": {"who": "SECRET-2"}}]
        store.add_truth(task, items, task=task)
        for model, answer in (("right", right), ("wrong", wrong)):
            store.ingest(task, [{"id": "SECRET-id", field: answer}], model=model)
        store.edit_truth(task, [{"id": "SECRET-id", label: [right] if task == "qa" else right}])


@pytest.mark.parametrize("items", [True, False])
def test_no_items_leaves_out_every_text_and_id_but_keeps_the_counts(duck, write, items):
    secret_datasets(duck)
    page = write(duck, items=items)
    assert ("secret" in page.html.lower()) == items
    assert [data["comparisons"]["1 0"]["wins"]["total"] for data in page.pairs] == [1] * 4
    assert [bool(data["cards"]) for data in page.pairs] == [items] * 4
    assert ("answers are left out" in page.text) != items


def test_no_items_leaves_out_notes_and_all_tags_but_those_named(duck, write):
    tags = [{"who": f"SECRET-{n // 2}", "ward": f"Ward-{n % 2}", "bed": f"SECRET-bed-{n}"} for n in range(4)]
    truth = [{"id": n, "answers": ["x"], "tags": each} for n, each in enumerate(tags)]
    duck.add_truth("d", truth, note="SECRET joined", cluster="who")
    duck.ingest("d", {"0": "x", "1": "y"}, model="m")
    duck.edit_truth("d", [{"id": 0, "tags": {"who": "SECRET-9"}}], note="SECRET withdrew")
    for options, shown in [
        ({}, [True, True]),
        ({"items": False}, [False, False]),
        ({"items": False, "slices": ["ward", "bed"]}, [False, True]),
    ]:
        page = write(duck, **options)
        assert [text in page.html for text in ("SECRET", "Ward-1")] == shown
    assert "no heat map by 'bed'" in page.result.notes[-1]
    with pytest.raises(InputError, match="Did you mean 'ward'"):
        write(duck, slices="wards")
