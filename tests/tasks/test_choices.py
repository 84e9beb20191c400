from math import inf, nan

import pytest

from evalstore.errors import InputError
from evalstore.records import Item, ReadOptions
from evalstore.tasks import TASKS
from evalstore.tasks.choice.predictions import ChoicePredictions
from evalstore.tasks.runs import RunContext, RunOptions
from evalstore.text.extraction import choice_in
from evalstore.text.reading import Reading
from support.files import known_truth

OPTIONS = ("Paris", "Rome", "E. coli", "B cells")


def resolved(answers, options=OPTIONS, base=None, logits=None, strict=True):
    """Each choice, or "invalid"."""
    ids = [f"q{number}" for number in range(len(answers))]
    predictions = ChoicePredictions.of(ids, [1] * len(ids), answers=answers, logits=logits or [None] * len(ids))
    task, truth = TASKS["choice"], known_truth("choice", [Item(name, options=options) for name in ids])
    run = RunContext("run.csv", RunOptions(ReadOptions(index_base=base)), truth, pytest.fail, Reading())
    rule = run.options.rule | (task.decide(task.survey(predictions, run), run) if strict else {})
    found = task.rows(predictions, run, rule, {1: Reading()}).tables[task.answer_table]
    return ["invalid" if invalid else choice for choice, invalid in zip(found["choice"], found["invalid"], strict=True)]


def test_letters_and_texts():
    assert resolved(["a", "(B)", " rome ", "E. coli", "B. Rome"]) == [0, 1, 1, 2, 1]
    assert resolved(["E", "", None, "Oslo", "A. Rome", "A", "9"]) == ["invalid"] * 5 + [0, "invalid"]


def test_a_bare_key_takes_any_letter():
    assert resolved(["z", "Rome"], None) == [25, "invalid"]


def test_indexes():
    assert resolved(["1", "4.0", "0", "5", "-1"], base=1) == [0, 3, "invalid", "invalid", "invalid"]
    assert resolved(["0", "4"], base=0) == [0, "invalid"]


@pytest.mark.parametrize(
    ("answers", "options"), [(["0"], OPTIONS), (["A", "2"], OPTIONS), (["9"], OPTIONS), (["2"], ("2", "4"))]
)
def test_the_base_is_never_guessed(answers, options):
    with pytest.raises(InputError, match=r"run\.csv.*--index-base"):
        resolved(answers, options)


def test_numbers_that_are_plainly_texts():
    assert resolved(["140", "2", "150"], ("2", "140")) == [1, 0, "invalid"]
    assert resolved(["many", "2"], ("2", "many")) == [1, 0]


def test_logits():
    logits = [[0, -inf], [nan, 0], [inf, 0], [-inf, -inf], [1, 0]]
    assert resolved([None, "A", None, None, "B"], ("w", "x"), logits=logits) == [None, *["invalid"] * 3, 1]
    with pytest.raises(InputError, match=r"'q0'.*logits"):
        resolved([None], logits=[[1, 2]])


def test_faults_that_a_later_truth_shows_are_invalid():
    assert resolved([None, "1"], logits=[[1, 2], None], strict=False) == ["invalid", "invalid"]


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("The answer is (B).", "B"),
        ("ANSWER: $B$", "B"),
        ("A patient like this needs x.\n\n**Answer: B**", "B"),
        ("**Answer:** b", "B"),
        ("The answer is A. No, the final answer is: **C**", "C"),
        ("The answer is B. This answer is a guess.", "B"),
        ("The answer is B. The wrong answer is C.", "B"),
        ("The answer is A because it is.", "A"),
        ("The answer is A (Paris).", "A"),
        ("Answer: A Paris", "A"),
        ("The answer is B, a city.", "B"),
        ("The answer is B and A is wrong.", "B"),
        ("The correct option is option D.", "D"),
        ("So $\\boxed{\\text{C}}$", "C"),
        ("<answer>D</answer>", "D"),
        ('{"why": "A is out", "answer_choice": "B. Rome"}', "B"),
        ("{'answer': 'c'}", "C"),
        ("Answer:\nD", "D"),
        ("The answer is E. coli", "C"),
        ("The answer is B cells.", "D"),
        ("B. Rome", "B"),
        ("(b) Rome", "B"),
        ("<think>A. Perhaps.</think>\nC", "C"),
        ("<think>\nHm.</think>\nD. Yes", "D"),
        ("A", "A"),
        ("Option C is correct.", "C"),
        ("ANSWER: Don't know", None),
        ("A good question, but I cannot say.", None),
        ("Answer: A patient should rest.", None),
        ("The answer is a city.", None),
        ("Answer: I cannot say", None),
        ("The answer is not B.", None),
        ("The answer is D-dimer.", None),
        ("The answer is A or B.", None),
        ("Answer: A. Paris or B. Rome", None),
        ('{"answer_choice": "N/A"}', None),
        ("A.I. cannot tell", None),
        ("Answer A is wrong.", None),
    ],
)
def test_responses(response, letter):
    assert choice_in(response, OPTIONS) == (letter and "ABCD".index(letter))
