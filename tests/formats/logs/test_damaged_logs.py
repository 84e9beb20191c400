"""Whatever is done to a log, reading it gives an InputError or runs that keep the records' promises."""

import json
import math
import os
import random
from collections import defaultdict

import pytest

from evalstore.errors import InputError
from formats.logs import made_logs as made

ROUNDS = int(os.environ.get("EVALSTORE_FUZZ_ROUNDS", "150"))
ODD_VALUES = [
    *(None, True, 0, -1, 7, 10**400, 1e308, math.nan, math.inf),
    *("", " ", "x", "1", "[1]", "\0", "\ud800", "²"),
    *([], [[]], [None], ["a", "b"], [[1, 2]], {}, {"a": None}, {"\ud800": 1}),
]


def filtered_log(folder):
    rows = [made.generated_row(doc_id, "1", 1.0) for doc_id in (0, 1, 0, 1)]
    config = {"output_type": "generate_until", "filter_list": [{"name": "a"}, {"name": "b"}]}
    made.write(folder / "rows.jsonl", rows)
    made.write(folder / "results.json", made.lm_eval_results("quiz", {"exact_match,a": 1, "exact_match,b": 1}, config))


def inspect_samples():
    chat = [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]
    return [made.inspect_sample(1, {"a": 1}, choices=["x", "y"], target="B"), made.inspect_sample(2, input=chat)]


def inspect_archive(folder, method):
    members = [
        ("header.json", made.inspect_header(summaries=[made.inspect_score(1)])),
        *made.sample_members(inspect_samples()),
    ]
    made.archive(folder / "log.eval", members, method)


def plain_scores(folder):
    rows = [{"id": name, "sample": 1, "question": "q", "f1": 0.5, "tags": {"a": "b"}} for name in "abc"]
    made.write_lines(folder / "plain.jsonl", rows)


MAKERS = {
    "lm_eval choice": made.lm_eval_log,
    "lm_eval filters": filtered_log,
    "inspect json": lambda folder: made.inspect_log(folder / "log.json", inspect_samples()),
    "inspect zstd": lambda folder: inspect_archive(folder, "zstd"),
    "inspect deflate": lambda folder: inspect_archive(folder, "deflate"),
    "helm": made.helm_log,
    "helm separate": lambda folder: made.helm_log(folder, method="multiple_choice_separate_original"),
    "eee": made.eee_log,
    "plain": plain_scores,
}


def slots(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def with_odd_value(data, rng):
    is_lines = not data.startswith((b"{\n", b"[\n"))
    document = list(map(json.loads, data.splitlines())) if is_lines else json.loads(data)
    holder, key = rng.choice(list(slots(document)))
    if rng.random() < 0.2:
        del holder[key]
    elif rng.random() < 0.1 and isinstance(holder, dict):
        holder[key + rng.choice("\0\ud800 ")] = holder.pop(key)
    else:
        holder[key] = rng.choice(ODD_VALUES)
    return ("\n".join(map(json.dumps, document)) if is_lines else json.dumps(document)).encode()


def damaged(data, rng):
    if not data.startswith(b"PK") and rng.random() < 0.75:
        return with_odd_value(data, rng)
    at = rng.randrange(len(data))
    return rng.choice([data[:at], data[:at] + rng.randbytes(1) + data[at + 1 :], data[:at] + data[at + 20 :]])


def assert_sound(run):
    items = {item.id: item for item in run.items}
    names = [metric.name for metric in run.metrics]
    assert len(items) == len(run.items) > 0
    assert len(set(names)) == len(names)
    assert not set(run.dataset or "") & set("@*,")
    numbers = defaultdict(list)
    texts = [run.dataset, run.model, *names, *run.params, *run.params.values()]
    for sample in run.samples:
        numbers[sample.id].append(sample.sample)
        texts += [sample.prediction, *sample.responses]
        assert all(name in names and math.isfinite(value or 0) for name, value in sample.scores.items())
        assert sample.logits is None or len(sample.logits) == len(items[sample.id].options)
    assert numbers.keys() <= items.keys()
    assert all(listed == list(range(1, len(listed) + 1)) for listed in numbers.values())
    for item in run.items:
        assert item.choice is None or 0 <= item.choice < len(item.options)
        texts += [item.id, item.question, item.target, *(item.options or ()), *item.tags, *item.tags.values()]
    assert b"\0" not in "".join(filter(None, texts)).encode()


@pytest.mark.parametrize("name", MAKERS)
def test_a_damaged_log_is_refused_or_read_soundly(tmp_path, name):
    MAKERS[name](tmp_path)
    originals = {path: path.read_bytes() for path in sorted(tmp_path.iterdir())}
    rng = random.Random(name)
    outcomes = set()
    for _ in range(ROUNDS):
        path = rng.choice(list(originals))
        path.write_bytes(damaged(originals[path], rng))
        try:
            runs, _ = made.read(path if name == "plain" or rng.random() < 0.5 else tmp_path)
        except InputError as error:
            assert str(tmp_path) in str(error)
            outcomes.add("refused")
        else:
            for run in runs:
                assert_sound(run)
            outcomes.add("read")
        path.write_bytes(originals[path])
    assert outcomes == {"refused", "read"}
