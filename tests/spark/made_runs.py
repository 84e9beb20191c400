"""For each task a truth, two runs with all that the task allows, and a fix of some labels."""

import math
from random import Random

WORDS = ["The", "cat", "a", "Hà", "Nội", "sat.", "mat", "北京", "it's", "cat"]


def qa():
    random, truth = Random(1), []

    def span(context):
        words = context.split()
        first = random.randrange(len(words) - 3)
        text = " ".join(words[first : first + random.randint(1, 3)])
        return {"text": text, "start": context.index(text)}

    for n in range(24):
        context = " ".join(Random(n // 3).choices(WORDS, k=8))
        answers = [span(context) for _ in range(n % 3)]
        truth.append({"id": f"q{n}", "question": f"Q{n}?", "context": context, "answers": answers})

    def run():
        rows = []
        for item in [*truth[2:], {**truth[0], "id": "unknown"}]:
            for sample in (7, 9):
                score = None if item["id"] == "q5" else random.choice([0.1, 0.5, 0.5, 0.9])
                for rank in (1, 2, 3):
                    given = random.choice([span(item["context"]), *item["answers"], {"text": "", "start": None}])
                    text = None if (item["id"], rank) == ("q4", 1) else given["text"]
                    keys = {"id": item["id"], "sample": sample, "rank": rank, "confidence": 1 - (score or 0)}
                    rows.append({**keys, "answer": text, "start": given["start"], "no_answer_score": score})
        random.shuffle(rows)
        return rows

    fix = [{"id": "q3", "answers": [span(truth[3]["context"])]}, {"id": "q7", "answers": []}]
    return truth, {"a": run(), "b": run()}, fix, {"no_answer_threshold": 0.6}


def choice():
    random = Random(2)
    options = ["red", "dark green", "None", "青"]
    truth = [{"id": n, "question": f"Q{n}?", "options": options, "answer": "ABCD"[n % 4]} for n in range(24)]

    def row(item, sample):
        logits = [random.choice([-1.0, 0.5, 2.0, random.gauss(0, 3), -900.0]) for _ in options]
        return {"id": item, "sample": sample, "answer": random.choice([None, None, "b", "red", "3"]), "logits": logits}

    whole = [row(item, sample) for item in range(24) for sample in (0, 1)]
    flawed = [row(item, sample) for item in range(2, 26) for sample in (0, 1)]
    flawed[0]["logits"][0], flawed[3]["answer"] = math.nan, "E"
    fix = [{"id": 3, "answer": "A"}, {"id": 4, "answer": "C"}]
    return truth, {"a": whole, "b": [*flawed, flawed[5]]}, fix, {"index_base": 1}


def ranking():
    random = Random(3)
    docs = ["d1", "d10", "D2", "d2", "é", "z", "_", "文", "😀", "ｄ"]
    truth = [
        {"id": f"q{n}", "relevant": {doc: random.choice([-1, 0, 1, 2, 3]) for doc in random.sample(docs, 5)}}
        for n in range(16)
    ]

    def run():
        rows = [
            {"query_id": random.choice(["", " ", "\u3000"]) + f"q{n}", "sample": sample, "doc_id": doc, "score": score}
            for n in range(1, 17)
            for sample in (1, 2)
            for doc in random.sample(docs, random.randint(1, 9))
            for score in [random.choice([0.0, -0.0, 1.5, 1.5, random.random()])]
        ]
        return [*rows, rows[0]]

    fix = [{"id": "q3", "relevant": {"z": 2, "d1": 1}}, {"id": "q16", "relevant": {"d2": 1, "é": 1, "_": 1}}]
    return truth, {"a": run(), "b": run()}, fix, {}


def matching():
    random = Random(4)
    golds = [[], ["t1"], ["t2", "t3"], ["t4"], ["t5", "t6"]]
    truth = [
        {"query_id": f"q{n}", "query_text": f"text {n % 16}", "target_id": target, "tie": tie}
        for n in range(24)
        for target in golds[n % 16 % 5] or [None]
        for tie in ["twins" if target in ("t5", "t6") else None]
    ]

    def run():
        return [
            {"query_id": f"q{n}", "sample": sample, "target_id": target, "score": target and int(target[1]) / 10}
            for n in range(1, 25)
            for sample in (1, 2)
            for target in random.choice([golds[n % 16 % 5], golds[n % 16 % 5][:1], ["t2", "t9"], []]) or [None]
        ]

    fix = [{"query_id": "q9", "target_id": "t2"}, {"query_id": "q10", "target_id": "t9"}]
    return truth, {"a": run(), "b": run()}, fix, {}


MADE = {"qa": qa, "choice": choice, "ranking": ranking, "matching": matching}
