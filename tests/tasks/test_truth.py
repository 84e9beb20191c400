import pytest

from evalstore.api.score import split_map
from evalstore.errors import InputError
from evalstore.records import Gold, Item, ReadOptions, Target

PARIS = Item("q", "Where?", " In Paris", answers=(Gold("Paris", 4, 9),))
ASKED = {"id": "q", "question": "Where?", "context": " In Paris"}
OPTIONS = ["w", "x", "None"]


@pytest.mark.parametrize(
    "content",
    [
        [ASKED | {"answers": [{"text": "Paris", "start": 4}]}],
        [ASKED | {"answers": {"text": ["Paris"], "answer_start": [4]}}],
        {
            "data": [
                {
                    "paragraphs": [
                        {"context": " In Paris", "qas": [ASKED | {"answers": [{"text": "Paris", "answer_start": 4}]}]}
                    ]
                }
            ]
        },
        [
            {"header": {"dataset": "d"}},
            {
                "context": " In Paris",
                "qas": [
                    {
                        "qid": "q",
                        "question": "Where?",
                        "answers": ["Paris"],
                        "detected_answers": [{"text": "paris", "char_spans": [[4, 8]]}],
                    }
                ],
            },
        ],
        [
            ASKED
            | {
                "answers": ["Paris"],
                "detected_answers": {"text": ["Paris"], "char_spans": [{"start": [4], "end": [8]}]},
            }
        ],
        "id,question,context,answer,answer_start\nq,Where?, In Paris,Paris,4\n",
        "id,question,context,answers\nq,Where?, In Paris,\"{'text': ['Paris'], 'answer_start': [4]}\"\n",
    ],
)
def test_qa_layouts(read, content):
    truth = read.truth(content)
    assert (truth.task, truth.items, read.warnings) == ("qa", [PARIS], [])


def test_only_an_empty_list_is_no_answer(read):
    truth = read.truth("id,answer\na,\nb,[]\nc,NA\nd,[1]\n", task="qa")
    assert [item.answers for item in truth.items] == [None, (), (Gold("NA"),), (Gold("[1]"),)]


def test_triviaqa_aliases(read):
    entry = {"QuestionId": "t", "Question": "Who?", "Answer": {"Value": "Bo", "NormalizedAliases": ["bo", "b o"]}}
    assert read.truth({"Data": [entry], "Version": 1.0}).items == [Item("t", "Who?", answers=(Gold("bo"), Gold("b o")))]


def test_wrong_offsets_and_unstorable_text_are_warned_of(read):
    truth = read.truth([ASKED | {"question": "a\0\ud800", "answers": [{"text": "Paris", "start": 3}]}])
    assert truth.items[0].question == "a\ufffd\ufffd"
    assert read.warned("U+FFFD") and read.warned("offsets")


@pytest.mark.parametrize(
    "row",
    [
        {"options": OPTIONS, "answer": "(b)"},
        {"options": OPTIONS, "answer": " X "},
        {"options": OPTIONS, "answer": "B. x"},
        {"options": {"B": "x", "A": "w", "C": "None"}, "answer": "x", "answer_idx": "B"},
        {"choices": {"text": OPTIONS, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {
            "choices": [{"label": label, "text": text} for label, text in zip("ABC", OPTIONS, strict=True)],
            "answerKey": "B",
        },
        {"A": "w", "B": "x", "C": "None", "D": "", "answer": "B"},
        {"Option A": "w", "Option B": "x", "Option C": "None", "Answer": "B"},
    ],
)
def test_choice_layouts(read, row):
    assert read.truth([{"id": 1} | row]).items == [Item("1", options=tuple(OPTIONS), choice=1)]


def choices(read, answers, options=OPTIONS, field="answer", **settings):
    rows = [{"id": number, "options": options, field: answer} for number, answer in enumerate(answers)]
    return [item.choice for item in read.truth(rows, **settings).items]


def test_indexes(read):
    assert choices(read, [0, "1", 2.0, -1, None]) == [0, 1, 2, None, None]
    assert choices(read, [1, 3]) == [0, 2]
    assert choices(read, [1, 2], index_base=1) == [0, 1]
    assert choices(read, [-1, -1]) == [None, None]
    assert choices(read, [0, 2], ["2", "0", "1"], "label") == [0, 2]


def test_numbers_that_are_plainly_texts(read):
    assert choices(read, [140, "2", -1], ["2", "140", "-1"]) == [1, 0, 2]
    assert choices(read, ["many", "2"], ["2", "many", "0"]) == [1, 0]
    assert choices(read, [2.5], ["2", "2.50"]) == [1]


def test_the_file_says_whether_an_answer_is_a_letter_or_a_text(read):
    options = ["B", "A", "O"]
    assert choices(read, ["A", "O"], options) == [1, 2]
    assert choices(read, ["A", "C"], options) == [0, 2]
    with pytest.raises(InputError, match="--answers letters"):
        choices(read, ["A", "O", "C"], options)
    rows = [{"id": 1, "options": options, "answer": "A"}]
    assert [read.truth(rows, answers=kind).items[0].choice for kind in ("letters", "texts")] == [0, 1]


@pytest.mark.parametrize(
    "row",
    [
        {"options": OPTIONS, "answer": "A", "correct_answer": "B"},
        {"options": OPTIONS, "answer_idx": "A", "answer": "x"},
        {"answer": "Paris", "ground_truth": "Rome"},
    ],
)
def test_two_golds_that_disagree(read, row):
    first, second = list(row)[-2:]
    with pytest.raises(InputError, match=f"'{first}' and '{second}'.*--map"):
        read.truth([row])
    assert read.truth([row], map={"answer": second}) == read.truth([row | {first: row[second]}])


@pytest.mark.parametrize(
    ("answers", "options", "cause"),
    [
        ([1, 2], OPTIONS, "--index-base"),
        ([0, 3], OPTIONS, "both from 0"),
        ([0, 2], ["2", "4", "6"], "option's text.*--index-base"),
        ([0, 9], OPTIONS, "line 2.*9"),
        (["E"], OPTIONS, "'E'"),
        (["A. x"], OPTIONS, "'A. x'"),
        (["w"], ["w", "w"], "several options"),
        (["A"], ["w", None], "option 2 is null"),
        (["A"], {"A": "w", "C": "x"}, "no gap"),
    ],
)
def test_doubtful_choices_are_refused(read, answers, options, cause):
    with pytest.raises(InputError, match=cause):
        choices(read, answers, options)


def test_mmlu_files_are_numbered_and_tagged(read):
    truth = read.truth("Which?,id,ego,y,z,A\nAnd?,w,x,y,z,D\n", "Last?,w,x,y,z,C\n")
    assert [(item.id, item.choice, item.tags["file"]) for item in truth.items] == [
        ("part0:0", 0, "part0"),
        ("part0:1", 3, "part0"),
        ("part1:0", 2, "part1"),
    ]


def test_tags(read):
    row = {"opa": "w", "opb": "x", "cop": 2, "subject_name": "ENT", "Year": 2020, "tags": {"Hard": True, "gone": None}}
    assert read.truth([row], tag_columns=["year"]).items[0].tags == {
        "subject_name": "ENT",
        "year": "2020",
        "Hard": "true",
    }
    with pytest.raises(InputError, match="Did you mean 'year'"):
        read.truth([row], tag_columns=["yaer"])


def test_a_column_that_looks_like_an_id_is_pointed_out(read):
    assert read.truth([{"key": 5, "question": "?", "answers": []}]).items[0].id == "0"
    assert read.warned("--map id=key")


def test_a_column_named_task_does_not_decide(read):
    assert read.truth([{"id": 1, "task": "qa", "options": OPTIONS, "answer": "A"}]).task == "choice"


@pytest.mark.parametrize(
    "content",
    [
        "# judged\nq 0 a 1\nq 0 b#1 0 late\nq 0 a 1\n",
        "query-id\tcorpus-id\tscore\nq\ta\t1\nq\tb#1\t0\n",
        "Query ID;Doc ID;Relevant\nq;a;1,0\nq;b#1;0\n",
        {"q": {"a": 1, "b#1": 0}},
        {"id": "q", "relevant": {"a": 1, "b#1": 0}},
    ],
)
def test_ranking_layouts(read, content):
    assert read.truth(content).items == [Item("q", grades={"a": 1, "b#1": 0})]


def test_ranking_lists_and_query_texts(read):
    rows = [{"id": 1, "relevant": [7, "7"]}, {"id": 2, "relevant": []}, {"id": 3}]
    truth = read.truth(rows, queries=[{"_id": "1", "text": "Why?"}, {"_id": "9", "text": "Unjudged"}])
    assert truth.items == [Item("1", "Why?", grades={"7": 1}), Item("2", grades={}), Item("3")]


def test_matching_with_text_files(read):
    truth = read.truth(
        "left,right,tie\nq2,a,g\nq2,b,g\nq3,\nq4,c\n",
        queries="id,title\nq1,x \nq2,x \nq3, \n",
        targets="id,name\nb,B\na,A\nz,\n",
        map={"query_id": "left", "target_id": "right", "query_text": "title", "target_text": "name"},
    )
    assert truth.items == [
        Item("q1", "x "),
        Item("q2", "x ", matches=("a", "b")),
        Item("q3", matches=()),
        Item("q4", matches=("c",)),
    ]
    assert truth.targets == [Target("b", "B", "g"), Target("a", "A", "g")]
    assert read.warned("'q4'") and read.warned("'c'")


def test_matching_inherits_texts_but_not_gold_or_ties(read):
    old = read.truth("query_id,target_id,tie\nq1,a,g\n", queries="id,text\nq1,x\nq2,y\n", targets="id,text\na,A\n")
    new = read.truth("query_id,target_id\nq2,a\n", previous=old)
    assert (new.items, new.targets) == ([Item("q1", "x"), Item("q2", "y", matches=("a",))], [Target("a", "A")])


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("id,answer\n1,A\n", {}, "--task"),
        ("id,answer\n", {"task": "qa"}, "empty"),
        ("id,key_text\n1,x\n", {"task": "qa"}, "--map answers=COLUMN"),
        ("id,answer\n1,x\n", {"task": "qa", "map": {"answer": "gold"}}, "Unknown column 'gold'"),
        ("id,answer\n1,x\n", {"task": "qa", "map": {"anser": "id"}}, "Did you mean 'answer'"),
        ("id,answer\n1,x\n1,y\n", {"task": "qa"}, "line 3.*repeated"),
        ("id,answer,Answer\n1,x,y\n", {"task": "qa"}, "two columns"),
        ([{"id": "a\0", "answers": []}], {}, "NUL"),
        ([{"id": 1.10, "answers": []}], {}, "lost digits"),
        ([{"id": 1, "answers": []}, {"answers": []}], {}, "line 2.*id is missing"),
        ("q 0 a 1\nq 0 a 2\n", {}, "line 2.*two grades"),
        ("q Q0 a 1 2.5 run\n", {}, "TREC run"),
        ("id,relevant\nq,a;b\n", {}, "JSON list"),
        ({"q": {"a": None}}, {"task": "ranking"}, "missing"),
        ("query_id,target_id\nq,a\nq,\n", {}, "with none"),
        ("query_id,target_id,tie\nq,a,true\n", {}, "name of a group"),
        ("query_id,target_id\nq,a\n", {"targets": "id,text\nz,Z\n"}, "none of"),
        ("query_id,target_id\nq,a\n", {"queries": "id,title\nq,Q\n"}, "--map query_text"),
    ],
)
def test_refusals(read, content, options, cause):
    with pytest.raises(InputError, match=cause):
        read.truth(content, **options)


def test_one_map_is_divided_between_truth_and_predictions(read):
    truth, run = read.file("id,gold\n1,A\n", "truth"), read.file("row,guess\n1,A\n", "run")
    sides = split_map(ReadOptions(map={"answers": "gold", "id": "row"}), [truth], [run])
    assert [side.map for side in sides] == [{"answers": "gold"}, {"id": "row"}]
    assert split_map(ReadOptions(map={"answer": "guess"}), [run], [run])[0].map == {}
    with pytest.raises(InputError, match="Did you mean 'guess'"):
        split_map(ReadOptions(map={"answer": "gues"}), [truth], [run])
