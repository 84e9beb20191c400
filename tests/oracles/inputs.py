"""Random truth and runs, drawn from small alphabets so that ties, repeats and near misses are common."""

from math import inf, nan
from string import ascii_uppercase as LETTERS

WORDS = ["the", "The", "a", "an", "cat", "Cat", "cat,", "dog", "dog's", "-", "...", "Ærø", "İzmir", "straße", "北京"]
WORDS += ["😀", "thé", "“the”", "a\u00a0b", "-5", "5", "new\u2003york", "ΟΔΟΣ"]
DOCUMENTS = ["a", "B", "b", "a-1", "a_1", "A1", "10", "9", "é", "z", "Z z", "\uffee", "😀", "d1", "d10", "d2"]
OPTIONS = ["None", "NA", "yes", "no", "é", "😀😀", "a longer option", "-5", "x y", "Paris", "北京"]


def _tags(rng):
    return {"part": rng.choice("xyz")}


def _samples(rng, names, samples, complete):
    """(item, its `sample` field) for most items, and for one that the truth lacks."""
    for name in [*names, "unknown"]:
        if complete or name == names[0] or rng.random() > 0.15:
            count = samples + rng.randrange(2) if samples > 1 else 1
            yield from ((name, {"sample": sample} if samples > 1 else {}) for sample in range(count))


def _confidence(rng, sure):
    return {"confidence": rng.choice([0.0, 0.7, 0.7, 1.0, rng.random(), rng.random()])} if sure else {}


def _span(rng, context):
    edges = [0, *(place + 1 for place, character in enumerate(context) if character == " "), len(context) + 1]
    first = rng.randrange(len(edges) - 1)
    start, end = edges[first], edges[min(first + rng.randint(1, 3), len(edges) - 1)] - 1
    # With the space before it, a span touches the one that ends there.
    start -= start > 0 and rng.random() < 0.3
    return context[start:end], start


def qa_label(rng, item):
    spans = [_span(rng, item["context"]) for _ in range(rng.choice([0, 1, 1, 2, 3]))]
    return {"answers": [{"text": text, "start": start} for text, start in spans]}


def qa_truth(rng, size):
    contexts = [" ".join(rng.choices(WORDS, k=7)) for _ in range(size // 3)]
    rows = [{"id": f"q{i}", "question": f"Q{i}?", "context": rng.choice(contexts)} for i in range(size)]
    return _labelled(rng, rows, qa_label)


def qa_run(rng, truth, *, samples=1, candidates=1, offsets=True, no_answer_scores=False, complete=False, sure=False):
    contexts = {row["id"]: row["context"] for row in truth}
    rows = []
    for name, sample in _samples(rng, list(contexts), samples, complete):
        shared = {"id": name, **sample, **_confidence(rng, sure)}
        if no_answer_scores:
            shared["no_answer_score"] = rng.choice([-2.5, 0.0, 0.5, 1.0, 1.5, rng.uniform(-3, 3)])
        if not complete and rng.random() < 0.07:
            rows.append({**shared, "answer": None} | ({"rank": 1} if candidates > 1 else {}))
            continue
        for rank in rng.sample(range(1, 20), rng.randint(1, candidates)):
            text, start = _span(rng, contexts.get(name, "a cat")) if rng.random() < 0.8 else ("", 0)
            place = {"start": start, "end": start + len(text)} if offsets and text else {}
            rows.append({**shared, "answer": text, **place} | ({"rank": rank} if candidates > 1 else {}))
    return rows


def choice_label(rng, item):
    return {"answer": rng.choice(LETTERS[: len(item["options"])])}


def choice_truth(rng, size):
    rows = [
        {"id": f"q{i}", "question": f"Q{i}?", "options": rng.sample(OPTIONS, rng.randint(2, 5))} for i in range(size)
    ]
    return _labelled(rng, rows, choice_label)


def choice_run(rng, truth, *, samples=1, logits=True, complete=False, sure=False):
    sizes = {row["id"]: len(row["options"]) for row in truth}
    rows = []
    for name, sample in _samples(rng, list(sizes), samples, complete):
        size, sample = sizes.get(name, 4), sample | _confidence(rng, sure)
        if not logits:
            rows.append({"id": name, **sample, "answer": rng.choice(LETTERS[: size + (not complete)])})
            continue
        values = [rng.choice([-1.0, -1.0, -2.0, -inf, -900.0, 800.0, *(rng.gauss(-2, 2),) * 6]) for _ in range(size)]
        values[rng.randrange(size)] = rng.choice([-1.0, rng.gauss(-2, 2)])
        if not complete and rng.random() < 0.1:
            values = rng.choice([[nan, *values[1:]], [*values[1:], inf], [-inf] * size])
        rows.append({"id": name, **sample, "logits": values})
    return rows


def ranking_label(rng, item):
    documents = rng.sample(DOCUMENTS, rng.choice([0, 1, 2, 5, 12]))
    if rng.random() < 0.2:
        return {"relevant": documents + documents[:1]}
    return {"relevant": {document: rng.choice([-2, -1, 0, 0, 1, 1, 2, 3]) for document in documents}}


def ranking_truth(rng, size):
    return _labelled(rng, [{"id": f"q{i}"} for i in range(size)], ranking_label)


def ranking_run(rng, truth, *, samples=1, scored=False, complete=False):
    rows = []
    for name, sample in _samples(rng, [row["id"] for row in truth], samples, complete):
        if not scored:
            rows.append({"id": name, **sample, "ranked": rng.choices(DOCUMENTS, k=rng.choice([0, 1, 3, 8, 20]))})
            continue
        for document in rng.sample(DOCUMENTS, rng.choice([1, 3, 8, 16])):
            score = rng.choice([1.0, 1.0, 1.0 + 1e-12, 0.0, -0.0, -3.5, rng.random()])
            rows.append({"query_id": name, **sample, "doc_id": document, "score": score})
    return rows


TARGETS = [f"t{i}" for i in range(14)]


def matching_label(rng, item):
    return {"matches": rng.sample(TARGETS, rng.choice([0, 1, 1, 1, 2, 3]))}


def matching_truth(rng, size):
    queries = [{"id": f"q{i}", "text": f"query {rng.randrange(2 * size)}"} for i in range(size)]
    queries = _labelled(rng, queries, matching_label)
    for row in queries:
        row["tags"] = {"part": "xyz"[int(row["text"].split()[1]) % 3]}
    texts = ["same", "Same", "same ", "é", "e\u0301", *(f"text {i}" for i in range(12))]
    targets = [{"target_id": target, "text": rng.choice(texts)} for target in TARGETS]
    return queries + [row | ({"tie": rng.choice("mn")} if rng.random() < 0.25 else {}) for row in targets]


def matching_run(rng, truth, *, samples=1, pairs=False, complete=False, scored=False):
    golds = {row["id"]: row.get("matches") or [] for row in truth if "id" in row}
    rows = []
    for name, sample in _samples(rng, list(golds), samples, complete):
        likely = [*golds.get(name, []) * 6, *rng.sample(TARGETS, 3), "stranger"]
        rows.append({"id": name, **sample, "matches": sorted(set(rng.choices(likely, k=rng.choice([0, 1, 1, 2, 3]))))})
    if scored:
        return [row | {"matches": {t: rng.choice([0.5, 0.5, rng.random()]) for t in row["matches"]}} for row in rows]
    if pairs:
        return [
            {"query_id": row["id"], "sample": row.get("sample", 0), "target_id": target}
            for row in rows
            for target in row["matches"]
        ]
    return rows


def _labelled(rng, rows, label):
    """Tags the rows, and labels all but about a tenth."""
    return [
        {**row, "tags": _tags(rng), **(label(rng, row) if place < 2 or rng.random() > 0.1 else {})}
        for place, row in enumerate(rows)
    ]


TRUTH = {"qa": qa_truth, "choice": choice_truth, "ranking": ranking_truth, "matching": matching_truth}
LABEL = {"qa": qa_label, "choice": choice_label, "ranking": ranking_label, "matching": matching_label}
RUN = {"qa": qa_run, "choice": choice_run, "ranking": ranking_run, "matching": matching_run}
# Those that the oracles assume.
SETTINGS = {"qa": {"normalizer": "squad"}, "ranking": {"normalizer": "exact"}, "matching": {"duplicates": "pool"}}
