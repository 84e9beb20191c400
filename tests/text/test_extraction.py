import random
import sys
import threading

import pytest

from evalstore.errors import InputError
from evalstore.text import extraction, latex, math_worker
from evalstore.text.extraction import checked_rule, extract
from evalstore.text.reading import Reading
from evalstore.text.suggestions import is_mostly_unspaced, suggested_settings


@pytest.mark.parametrize(
    ("rule", "text", "answer"),
    [
        ("number", "From 3 it fell to -$1,234.50.", "-$1,234.50"),
        ("number", "So 10-4", "4"),
        ("number", "The area is 12 m^2.", "12"),
        ("number", r"It is $1{,}000$", "1{,}000"),
        ("number", "They are 1, 2, 3.", "3"),
        ("number", "No idea.", None),
        ("boxed", r"\boxed{1} or \boxed{\frac{1}{\{2\}}}.", r"\frac{1}{\{2\}}"),
        ("boxed", r"$\boxed 5$", "5"),
        ("boxed", r"\boxed{1} and \boxed{\frac{1}{2", None),
        ("boxed", r"\boxed{}", None),
        ("json:answer", '```json\n{"why": "the \\"answer\\": 3", "answer": "4"}\n```', "4"),
        ("json:answer", 'Here: {"answer": 2.50, "check": {"answer": "no"}}', "2.50"),
        ("json:answer", '{"answer": "a"}\nNo:\n{"answer": "b"}', "b"),
        ("json:answer", "{'answer': ['it\\'s']}", "it's"),
        ("json:answer", r'{"answer": "\frac{1}{2} \\pi \times \"\u00e9\""}', r'\frac{1}{2} \pi \times "é"'),
        ("json:answer", '{"answer": null}', None),
        ("json:answer", '{"answer": "cut o', None),
        ("tag:answer", "In <answer> tags: <ANSWER>\n4\n</ANSWER>", "4"),
        ("tag:answer", "<answer>4", None),
        (r"first:\d+", "1 2", "1"),
        (r"last:(\d)x|(\d)y", "1x 2y", "2"),
        (r"last:is(.*)", "it is ", None),
    ],
)
def test_rules(rule, text, answer):
    assert extract(checked_rule("--extract", rule), text) == answer


@pytest.mark.parametrize(
    "rule", ["", "lats:x", "json", "tag:", "boxed:x", "last:([", "first:((a{9999}){9999}){9999}", "last:" + "(" * 5000]
)
def test_a_bad_rule_names_its_option(rule):
    with pytest.raises(InputError, match="--extract-gold"):
        checked_rule("--extract-gold", rule)


def test_a_pattern_that_would_hang_is_refused(monkeypatch):
    monkeypatch.setattr(extraction, "_PATTERN_SECONDS", 0.05)
    with pytest.raises(InputError, match="--extract"):
        extract("last:(a|aa)+$", "a" * 200 + "!")


@pytest.mark.parametrize(
    ("normalizer", "response", "answer"),
    [
        ("number", "3 + 4 = 7\n#### 7\n\nThat took 2 steps.", "7"),
        ("number", "#### Step 1\nAdd 3 and 4 to get 7.\n#### Step 2\nDouble it: 14.", "14"),
        ("number", "The answer is 12 apples for 3 days.", "12"),
        ("number", "Add them.\n**Answer:** 3 + 4 = 7. That took 2 steps.", "7"),
        ("number", "Answer: Tom has 3 apples. He buys 4. So he has 7.", "7"),
        ("number", "Answer:\n1. Take 3\n2. Add 4 to get 7", "7"),
        ("number", "Answer: 7 apples. He had 3 and bought 4.", "7"),
        ("number", "Answer: Tom has 7 apples.\n\nExplanation: add 3 and 4.", "7"),
        ("standard", "Answer: Let's think. It is in Norway. The answer is Oslo.", "Oslo"),
        ("number", "Final answer: after 3 days she has 12.", "12"),
        ("number", "So she makes **$18** in 2 days.", "18"),
        ("number", r"So $\boxed{\$1,\!200}$ in 2 days.", r"1,\!200"),
        ("number", "The answer is 5. Some would say the answer is 6.", "5"),
        ("number", "She has 18.\n\nQuestion: Tom has 3.\nAnswer: 3", "18"),
        ("number", "Given:\n- 3 apples\n- 4 pears\n\nQuestion: How many?\n\nThere are 7.", "7"),
        ("number", "The answer is 3 or 4.", None),
        ("number", "<think>It is 5", None),
        ("number", "I cannot say.", None),
        ("math", r"So \boxed{\frac{1}{2}}. Check: $1 = 1$.", r"\frac{1}{2}"),
        ("math", r"The roots are $\boxed{1}$ and $\boxed{-2}$.", "1, -2"),
        ("math", r"Final Answer: The final answer is $2\pi$. I hope it is correct.", r"2\pi"),
        ("math", "**Answer:**\n\\[\nx^2 + 1\n\\]", "x^2 + 1"),
        ("math", r"Hence the area is $\sqrt{3}$.", r"\sqrt{3}"),
        ("math", r"\frac{1}{2}", r"\frac{1}{2}"),
        ("math", "We first expand $x^2$ and then", None),
        ("math", r"So we get \boxed{\frac{1}{", None),
        ("standard", " Paris, I think.\n", "Paris, I think."),
        ("standard", "It is in Missouri, so the answer is St. Louis. It lies on a river.", "St. Louis"),
        ("standard", "Hm.\n**Final answer:** J. K. Rowling\nHope that helps!", "J. K. Rowling"),
        ("standard", "The answer is **Oslo**, the capital.", "Oslo"),
        ("standard", "<think>Rome?</think><answer>Oslo</answer>", "Oslo"),
        ("standard", '```json\n{"answer": "Oslo"}\n```', "Oslo"),
        ("standard", "Oslo\nQ: And of Italy?\nA: Rome", "Oslo"),
        ("standard", "答案是北京。", "北京"),
        ("standard", "The Answer", "The Answer"),
        ("standard", "<think>Oslo</think>", None),
    ],
)
def test_auto(normalizer, response, answer):
    assert Reading(normalizer).answer(response) == answer


def test_the_earliest_stop_ends_a_response_but_not_its_thinking():
    reading = Reading("number", "number", ["END", "\n\n"])
    assert reading.answer("<think>1\n\n2</think>\n\n3 END 4\n\n5") == "3"


def test_no_text_makes_a_rule_fail():
    pieces = [
        "answer is ",
        "Answer:",
        "\\boxed",
        "{",
        "}",
        "$",
        "\\",
        '"',
        "\n",
        "A",
        "(b)",
        " ",
        "1",
        ",000",
        ".",
        "/0",
    ]
    pieces += [
        "**",
        "<think>",
        "</think>",
        "####",
        "İ",
        "\ud800",
        "\\ud800",
        "Q:",
        "e999",
        "½",
        "\0",
        "答案",
        "=",
        "Rome",
    ]
    chance = random.Random(1)
    readings = [Reading(name) for name in ("standard", "number", "math")]
    readings += [Reading("number", rule) for rule in ("number", "boxed", "json:answer", "tag:answer")]
    for _ in range(1500):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 12)))
        for reading in readings:
            answer = reading.answer(text)
            assert answer is None or answer == answer.strip() != ""
            assert None not in reading.normalized([text])
            assert reading.choice(text, ("", "Rome", "1")) in (None, 0, 1, 2)


def test_latex_is_equal_by_its_meaning_in_any_thread():
    pairs = [(r"\frac{1}{2}", "0.5"), (r"2\sqrt{2}", r"$\sqrt{8}$"), ("(1,2)", "(2,1)"), ("3", "-3"), ("x", "")]
    found = []
    thread = threading.Thread(target=lambda: found.extend(latex.equal(*pair) for pair in pairs))
    thread.start()
    thread.join()
    assert found == [True, True, False, False, False]


def test_a_formula_that_would_hang_is_unequal(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(math_worker, "SECONDS", 0.5)
        assert not latex.equal("1", "9^{9^{9^{9}}}")
    assert latex.equal("x+1", "1+x")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "math_verify", None)
    with pytest.raises(InputError, match=r"pip install math-verify"):
        latex.require()


@pytest.mark.parametrize(
    ("golds", "settings"),
    [
        (["72", "-1,000.5", "$3", "1/2"], {"normalizer": "number"}),
        (["3 + 4\n#### 7", "#### 1,000\n"], {"normalizer": "number", "extract_gold": r"last:####\s*(.+)"}),
        ([r"So $\boxed{\pi}$.", r"\boxed{2}"], {"normalizer": "math", "extract_gold": "boxed"}),
        (["2", r"\frac{1}{2}", "(1,2)"], {"normalizer": "math"}),
        (["72", "Paris"], {}),
        (["02134", "90210"], {}),
        (["1/2/2020", "1.2.3"], {}),
        ([], {}),
    ],
)
def test_golds_suggest_their_settings(golds, settings):
    assert suggested_settings(golds) == settings


def test_unspaced_scripts():
    assert is_mostly_unspaced(["北京", "1969", "308", "กรุงเทพ", "NFL"])
    assert not is_mostly_unspaced(["北京", "Paris", "서울"])
    assert not is_mostly_unspaced(["1969"])
