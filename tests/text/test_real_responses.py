"""The figures of docs/extraction.md: each is (right by our rule, right by the authors', responses that differ)."""

import gzip
import json

import pytest

from evalstore.text import latex
from evalstore.text.normalizers import normalizer
from evalstore.text.reading import Reading
from evalstore.text.suggestions import is_mostly_unspaced, suggested_settings


def load(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as stream:
        return [json.loads(line) for line in stream] if ".jsonl" in path.name else json.load(stream)


def agreement(ours, theirs):
    return sum(ours), sum(theirs), sum(a != b for a, b in zip(ours, theirs, strict=True))


@pytest.mark.parametrize(
    ("model", "figures"),
    [
        ("Meta-Llama-3-70B", (315, 315, 0)),
        ("Meta-Llama-3_1-70B-Instruct", (386, 386, 13)),
        ("Qwen1.5-72B-Chat", (279, 281, 23)),
        ("gemini-1.5-pro-002", (445, 438, 24)),
    ],
)
def test_mmlu_pro(public_data, model, figures):
    rows = load(public_data / f"mmlu_pro/model_outputs_{model}_5shots.json.gz")
    found = [Reading().choice(row.get("generated_text") or row["model_outputs"], row["options"]) for row in rows]
    ours = [None if index is None else "ABCDEFGHIJ"[index] for index in found]
    right = sum(letter == row["answer"] for letter, row in zip(ours, rows, strict=True))
    differing = sum(letter != row["pred"] for letter, row in zip(ours, rows, strict=True))
    assert (right, sum(row["pred"] == row["answer"] for row in rows), differing) == figures


def test_gsm8k(public_data):
    golds = [row["answer"] for row in load(public_data / "gsm8k/test.jsonl.gz")]
    reading, rows = Reading(**suggested_settings(golds)), load(public_data / "gsm8k/example_model_solutions.jsonl.gz")
    wanted = reading.normalized([reading.gold(gold) for gold in golds])
    published = {"6b_finetuning": 286, "6b_verification": 515, "175b_finetuning": 458, "175b_verification": 742}
    for model, right in published.items():
        answers = reading.normalized([reading.answer(row[model]["solution"]) for row in rows])
        ours = [answer == gold for answer, gold in zip(answers, wanted, strict=True)]
        assert agreement(ours, [row[model]["is_correct"] for row in rows]) == (right, right, 0)


@pytest.mark.parametrize("rule", ["auto", "json:answer"])
def test_fenced_json(public_data, rule):
    rows, reading = load(public_data / "math/gpt-4o-2024-08-06.json.gz"), Reading("number", rule)
    pairs = [reading.normalized([row["answer"], reading.answer(row["output"][0])]) for row in rows]
    assert sum(gold == answer for gold, answer in pairs) == 316


def test_math(public_data):
    rows, reading = load(public_data / "math/math_cot_100.jsonl.gz"), Reading("math")
    assert suggested_settings([row["answer"] for row in rows]) == {"normalizer": "math"}
    ours = [latex.equal(row["answer"], reading.answer(response)) for row in rows for response in row["response"]]
    assert agreement(ours, [score for row in rows for score in row["score"]]) == (737, 728, 9)


def golds_of(path):
    questions = (each for article in load(path)["data"] for part in article["paragraphs"] for each in part["qas"])
    return {question["id"]: [answer["text"] for answer in question["answers"]] for question in questions}


def test_standard_seldom_parts_from_squad(public_data):
    golds, pairs = golds_of(public_data / "squad11/dev-v1.1.json.gz"), []
    for run in (public_data / "squad11/runs").iterdir():
        pairs += [(golds[name], answer) for name, answer in load(run).items() if name in golds]
    texts = {text for listed, answer in pairs for text in (*listed, answer)}
    verdicts = []
    for name in ("standard", "squad"):
        form = dict(zip(texts, map(normalizer(name), texts), strict=True))
        verdicts.append([any(form[gold] == form[answer] for gold in listed) for listed, answer in pairs])
    assert (len(pairs), *agreement(*verdicts)) == (105_687, 72_593, 72_573, 32)


@pytest.mark.parametrize("language", ["en", "vi", "zh"])
def test_only_chinese_is_unspaced(public_data, language):
    golds = [gold for listed in golds_of(public_data / f"xquad/xquad.{language}.json.gz").values() for gold in listed]
    assert (is_mostly_unspaced(golds), suggested_settings(golds)) == (language == "zh", {})
