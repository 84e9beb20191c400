"""The readers on published files."""

import pytest

from evalstore.formats import as_source
from evalstore.tasks import TASKS
from evalstore.tasks.runs import RunOptions
from evalstore.text.reading import Reading
from evalstore.truth.files import exported_rows
from support.files import known_truth


@pytest.mark.parametrize(
    ("name", "task", "count"),
    [
        ("xquad/xquad.zh.json.gz", "qa", 1190),
        ("medqa/test.jsonl.gz", "choice", 1273),
        ("mmlu/college_medicine_test.csv", "choice", 173),
        ("trec/qrels.test.with-comments", "ranking", 3),
        ("amazon_google/gold.csv", "matching", 1113),
    ],
)
def test_truth_is_detected_and_survives_an_export(read, public_data, name, task, count):
    truth = read.truth(as_source(public_data / name))
    assert (truth.task, len(truth.items), read.warnings) == (task, count, [])
    assert read.truth(list(exported_rows(truth))) == truth


@pytest.mark.parametrize(("model", "right", "invalid"), [("gpt4_cot", 2844, 215), ("gpt4_medrag", 2583, 597)])
def test_medmcqa_responses(read, public_data, model, right, invalid):
    items = {item.id: item for item in read.truth(as_source(public_data / "medmcqa/dev.json.gz")).items}
    run = read.predictions("choice", as_source(public_data / f"medmcqa/runs/{model}.jsonl.gz"))
    facts = TASKS["choice"].facts(run, RunOptions(), {}).tables
    found = TASKS["choice"].derive(facts, known_truth("choice", items.values()), {}, Reading())
    assert (
        sum(items[name].choice == choice for name, choice in zip(run.ids, found.columns["choice"], strict=True))
        == right
    )
    assert found.invalid == invalid
