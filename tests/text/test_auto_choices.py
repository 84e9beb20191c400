import pytest

from evalstore.text.options import named_by
from evalstore.text.reading import Reading

CITIES = ("Paris", "Rome", "Oslo", "Bern")
REASON = "The country lies in the south of Europe, and its capital stands on the Tiber. "


def chosen(response, options=CITIES, **settings):
    found = Reading(**settings).choice(response, options)
    return None if found is None else "ABCDEFGHIJ"[found]


@pytest.mark.parametrize(
    "response",
    [
        "It lies in Italy.\n\nB",
        "It lies in Italy.\n**(B)**",
        "It lies in Italy.\n\n**B. Rome**",
        "It lies in Italy.\n\nOption B",
        "A. Paris\nB. Rome\nC. Oslo\nD. Bern\nB",
        "The answer is (A), I first said.\n\nB",
        "The answer is (B).\n\nA",
        "After weighing them, I choose B.",
        "I'd go with option B",
        "I would pick (B) Rome, not Oslo.",
        "My choice is B.",
        "That corresponds to option B.",
        "B is correct.",
        "B is the correct answer, since A is in France.",
        "B because it lies in Italy.",
        "B - Rome",
        "b) Rome",
        "B) It lies in Italy.\n\nThe others:\nA) France\nC) Norway",
        "B. Rome. If it were Norway, the answer would be C.",
        "Rome",
        "Rome. It lies in Italy.",
        "Answer: Rome",
        "The answer is **rome**, because it lies in Italy.",
        '{"answer": "Rome"}',
        '{"choice": "B"}',
        "<answer>Rome</answer>",
        "### Final Answer\n**B**",
        "**Correct option:** B",
        "The answer is ... B.",
        r"$\boxed{\text{(B) Rome}}$",
        r"The answer is $\boxed{\textbf{(B)}\ \text{Rome}}$",
        r"\boxed{\text{Rome}}",
        r"The answer is (B). The area is \boxed{x}.",
        "The answer is (B). Some would say the answer is (C), but that is wrong.",
        "The answer is (B). One might think that the correct answer is (C).",
        "The answer is (B). It is tempting to say the answer is C.",
        "The answer is (B). A common mistake is to think the answer is C.",
        "The answer is (B). If the country were Norway, the answer would be (C).",
        "The answer is (B). The second best answer is (C).",
        "The answer is (B). I don't think the answer is (C).",
        "The answer is (B). Why is the answer: (C) wrong? It is in Norway.",
        "The answer is B, and C is wrong.",
        "If you assume Italy, the answer is B.",
        "If it is Italy, the answer would be B.",
        "The answer is (A). Wait, that is in France, so the answer is (B).",
        "Answer: A\nFinal answer: B",
        REASON + "The answer is (A).\n\nFinal answer: B",
        REASON + "The answer is (B).\n\nFinal Answer: The answer is (D).",
        "The answer is (B).\n\nNow, let's combine all the answers:\nThe answer is (D).",
        "The answer is (B).\n\nQuestion:\nWhere?\nOptions:\nA. x\nB. y\nAnswer: The answer is (A).",
        " B\n\nQ: And of Norway?\nA: C",
        "Answer: B\n\n**Question 2:** And of Norway?\nAnswer: C",
        "Answer: B<|im_end|>\nAnswer: C",
        "Question: Which is in Italy?\nA. Paris\nB. Rome\nAnswer: B\n\nQuestion: And in France?\nAnswer: A",
        "Let's work through it.\n\nQuestion: Which is in Italy?\n\nThe answer is B.",
        "We need a capital.\n\n**Question:** Which is in Italy?\n\nThe answer is B.",
        "<think>The answer is (A). No, wait.</think>\nB",
        "So the answer is (A), or is it?\n</think>\n\nAnswer: B",
        "[THINK]Answer: A[/THINK]B",
        "Answer: B <thinking>or the answer is A",
        "<|channel|>analysis<|message|>Answer: A<|end|><|channel|>final<|message|>B<|return|>",
        "答案是B",
        "综上所述，正确答案为：（Ｂ）。",
        "故选B。",
        "答案是选项B",
        "正解はBです。",
        "정답은 B입니다.",
        "Die richtige Antwort ist B.",
        "Die Antwort lautet: B",
        "La bonne réponse est la B.",
        "Réponse : B",
        "La respuesta correcta es la opción B.",
        "A resposta correta é a alternativa B.",
        "La risposta corretta è B.",
        "Het juiste antwoord is B.",
        "Правильный ответ — B.",
        "Doğru cevap B.",
        "Jawaban yang benar adalah B.",
        "Đáp án đúng là B.",
        "الإجابة الصحيحة هي B",
        "सही उत्तर B है।",
        "คำตอบคือ B",
    ],
)
def test_a_choice_is_read(response):
    assert chosen(response) == "B"


@pytest.mark.parametrize(
    "response",
    [
        "",
        "A. Paris\nB. Rome\nC. Oslo\nD. Bern",
        "A. Paris\nB. Rome\nC. Oslo\nD",
        "B. Rome\nC. Oslo\nD. Bern",
        "(A) Paris (B) Rome (C) Oslo (D) Bern",
        "Pick the correct answer:\nA. Paris\nB. Rome\nC. Oslo\nD. Bern",
        "A. Paris: this is in France.\nB. Rome: this is in",
        "(a) First find the country.\n(b) Then its capital.",
        "(a) First find the country.",
        "(A) First find the country. (B) Then its capital.",
        r"The area is \boxed{A = \pi r^2}, so I cannot say.",
        r"The answer is \boxed{A \cup B}",
        r"\boxed{C_p}",
        "Answer: A = 5",
        "Answer: A city in the north",
        "Answer: Paris or Rome",
        "Answer: Romeo",
        "The answer is (A, C).",
        "The answer is E.",
        "Some would say the answer is (C).",
        "I would not choose C.",
        "Let me check whether the answer is C",
        "The answer is B, I hoped. Final answer: none of the above",
        "<think>Perhaps the answer is (A), but let me",
        "<thinking><reflection>Hm.</reflection> The answer is (A)",
        "It is hard to say.\n\nQuestion: And of Norway?\nThe answer is (C).",
        "Paris is in France and Rome is in Italy.",
    ],
)
def test_no_choice_is_guessed(response):
    assert chosen(response) is None


@pytest.mark.parametrize(
    ("options", "response", "letter"),
    [
        (("yes", "no", "maybe"), "The trial was too small.\nAnswer: maybe", "C"),
        (("yes", "no", "maybe"), "No, the trial was too small.", "B"),
        (("yes", "no", "maybe"), "Answer: no one knows", None),
        (("yes", "no", "maybe"), "Answer: yes or no", None),
        (("2", "2.5", "2,000"), "The answer is 2.5.", "B"),
        (("2", "2.5", "2,000"), "The answer is 2.75.", None),
        (("2", r"\frac{1}{2}", "e"), r"So \boxed{\dfrac{1}{2}}", "B"),
        (("2", r"\frac{1}{2}", "e"), r"So \boxed{e}", "C"),
        (("None of the above", "x"), "Answer: None of the above", "A"),
        (None, "Answer: J", "J"),
        (None, "I choose C.", "C"),
    ],
)
def test_other_options(options, response, letter):
    assert chosen(response, options) == letter


@pytest.mark.parametrize(
    ("rule", "response", "letter"),
    [
        ("boxed", r"The answer is A. \boxed{\text{C}}", "C"),
        ("json:city", '{"city": "Oslo", "answer": "A"}', "C"),
        (r"first:answer is \(?([A-J])", "The answer is (B). No, the answer is (C).", "B"),
        (r"last:answer is \(?([A-J])", "The answer is (B).\nQuestion: Where? The answer is (C).", "C"),
        ("tag:pick", "The answer is A", None),
    ],
)
def test_any_rule_finds_a_choice(rule, response, letter):
    assert chosen(response, extract=rule) == letter


def test_options_match_in_any_unicode_form():
    assert named_by("cafe\u0301", ("tea", "caf\u00e9")) == [1]
    assert named_by("ＣＯ２", ("CO", "CO2")) == [1]
    assert named_by("5 \u00b5g", ("5 mg", "5 \u03bcg")) == [1]
    assert named_by("102", ("10²", "10³")) == []
    assert chosen("Answer: cafe\u0301", ("tea", "caf\u00e9")) == "B"
