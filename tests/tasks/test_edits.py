import copy

import pytest

from evalstore.errors import InputError
from evalstore.records import Gold, Item, Target, Truth

CHOICE = Truth("choice", [Item(name, "?", options=("w", "x", "y"), choice=0, tags={"k": "v"}) for name in ("q1", "q2")])
QA = Truth("qa", [Item(name, "?", "It is cold", answers=(Gold("cold", 6, 10),)) for name in ("q1", "-q2")])
RANKING = Truth("ranking", [Item("q1", grades={"a": 3, "b": 0}), Item("q2", grades={"c": 1})])
MATCHING = Truth(
    "matching",
    [
        Item("q1", "same", matches=("a", "b")),
        Item("q2", "same", matches=("a",)),
        Item("q3", "same"),
        Item("q4", "other", matches=("c",)),
    ],
    [Target("a", "A", "g"), Target("b", "B", "g"), Target("c", "C")],
)
SUSPECTS = {"id": "item", "answer": "proposed"}


def suspects(*rows):
    return "item,truth_answer,proposed,agreeing,of\n" + "".join(f"{item},old,{new},4,5\n" for item, new in rows)


def test_blanks_are_kept_and_tags_merge(read):
    before = copy.deepcopy(CHOICE)
    new = read.edit(CHOICE, "id,question,answer,C,level\nq1,,x,,hard\nq2,Why?,,z,\n", tag_columns=["level"])
    assert new.items == [
        Item("q1", "?", options=("w", "x", "y"), choice=1, tags={"k": "v", "level": "hard"}),
        Item("q2", "Why?", options=("w", "x", "z"), choice=0, tags={"k": "v"}),
    ]
    assert before == CHOICE


def test_drop_add_and_unlabel(read):
    new = read.edit(CHOICE, "id,answer,drop\nq1,,TRUE\nq2,-1,no\nq9,B\n")
    assert [(item.id, item.choice) for item in new.items] == [("q2", None), ("q9", 1)]


def test_reviewed_suspects_for_every_task(read):
    assert [i.choice for i in read.edit(CHOICE, suspects(("q1", "C"), ("q2", "")), map=SUSPECTS).items] == [2, 0]
    answers = [i.answers for i in read.edit(QA, suspects(("q1", "[]"), ("'-q2", "'-5")), map=SUSPECTS).items]
    assert answers == [(), (Gold("-5"),)]
    for columns in SUSPECTS, {"query_id": "item", "doc_id": "proposed"}:
        new = read.edit(RANKING, suspects(("q1", "b"), ("q1", "a"), ("q2", '"flu, mild"')), 2, map=columns)
        assert [item.grades for item in new.items] == [{"a": 3, "b": 2}, {"c": 1, "flu, mild": 2}]
    assert read.edit(MATCHING, suspects(("q4", '"[""a"", ""c""]"')), map=SUSPECTS).items[3].matches == ("a", "c")


def test_a_known_gold_keeps_its_offsets(read):
    new = read.edit(QA, [{"id": "q1", "answers": ["is cold", "cold"]}])
    assert new.items[0].answers == (Gold("is cold"), Gold("cold", 6, 10))


def test_a_new_context_takes_away_stale_offsets(read):
    assert read.edit(QA, "id,context\nq1,Now it is cold\n").items[0].answers == (Gold("cold"),)
    assert read.warned("offsets")


def test_ranking_rows_merge_and_lists_replace(read):
    new = read.edit(RANKING, "query_id,doc_id,grade,drop\nq1,a,,true\nq1,d,2,\nq2,c,,true\n")
    assert [item.grades for item in new.items] == [{"b": 0, "d": 2}, None]
    new = read.edit(RANKING, [{"id": "q1", "relevant": ["z"]}, {"id": "q2", "relevant": []}])
    assert [item.grades for item in new.items] == [{"z": 1}, {}]


def test_matching_gold_changes_on_every_labelled_copy(read):
    new = read.edit(MATCHING, "query_id,target_id\nq1,b\nq1,c\n")
    assert [item.matches for item in new.items] == [("b", "c"), ("b", "c"), None, ("c",)]
    new = read.edit(MATCHING, "query_id,target_id,drop\nq1,a,true\n")
    assert [item.matches for item in new.items] == [("b",), None, None, ("c",)]


def test_ties_join_and_split(read):
    new = read.edit(MATCHING, "target_id,tie\nb,[]\nc,g\n")
    assert (new.items, new.targets) == (
        MATCHING.items,
        [Target("a", "A", "g"), Target("b", "B"), Target("c", "C", "g")],
    )


def test_a_blank_target_keeps_the_gold(read):
    assert read.edit(MATCHING, "query_id,target_id\nq4,\n") == MATCHING
    assert read.warned("give []")
    assert read.edit(MATCHING, "query_id,target_id\nq4,[]\n").items[3].matches == ()


def test_scored_items(read):
    base = Truth("scores", [Item("1", target="x"), Item("2")])
    assert read.edit(base, "id,target,drop\n1,y,\n2,,1\n").items == [Item("1", target="y")]


@pytest.mark.parametrize(
    ("base", "content", "cause"),
    [
        (CHOICE, "id,drop\nq11,true\n", "Did you mean 'q1'"),
        (CHOICE, "id,drop\nq1,maybe\n", "true or false"),
        (CHOICE, "id,drop\nq1,true\nq2,true\n", "every item"),
        (CHOICE, "id,answer,drop\nq1,,true\nq1,B,\n", "dropped here"),
        (CHOICE, "id,answer\nq1,B\nq1,C\n", "repeated"),
        (CHOICE, "id,answer\nq1,1\n", "--index-base"),
        (CHOICE, "id,answer\nq1,D\n", "3 options"),
        (CHOICE, [{"id": "q1", "options": ["x", "w"]}], "would become 'x'"),
        (CHOICE, "answer\nB\n", "--map id"),
        (CHOICE, suspects(("q1", "B")), "--map answer"),
        (RANKING, "query_id,doc_id,drop\nq1,zz,true\n", "Unknown document"),
        (MATCHING, "query_id,target_id,drop\nq4,a,true\n", "Unknown gold target"),
        (MATCHING, "target_id,drop\nc,true\n", "still gold"),
    ],
)
def test_refusals(read, base, content, cause):
    with pytest.raises(InputError, match=cause):
        read.edit(base, content)
