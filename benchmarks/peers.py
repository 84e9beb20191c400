"""The scorers that evalstore is timed beside: peers.py squad|ranx TRUTH RUN. Each prints its figures as JSON."""

import json
import re
import string
import sys
from collections import Counter
from pathlib import Path

TREC_MEASURES = ["ndcg@10", "precision@3", "recall@3", "mrr", "map"]


def squad(truth, run):
    """One run a process, with every pair normalised for each measure."""

    def normalised(text):
        bare = "".join(letter for letter in text.lower() if letter not in string.punctuation)
        return re.sub(r"\b(a|an|the)\b", " ", bare).split()

    def f1(answer, gold):
        shared = sum((Counter(answer) & Counter(gold)).values())
        return shared and 2 * shared / (len(answer) + len(gold))

    answers, exact, overlap = json.loads(run.read_text()), [], []
    for article in json.loads(truth.read_text())["data"]:
        for question in (question for passage in article["paragraphs"] for question in passage["qas"]):
            answer, golds = answers[question["id"]], [gold["text"] for gold in question["answers"]]
            golds = [gold for gold in golds if normalised(gold)] or [""]
            exact.append(max(normalised(answer) == normalised(gold) for gold in golds))
            overlap.append(max(exact[-1] or f1(normalised(answer), normalised(gold)) for gold in golds))
    return {"em": sum(exact) / len(exact), "f1": sum(overlap) / len(overlap)}


def ranx(truth, run):
    import ranx

    qrels, ranked = ranx.Qrels.from_file(str(truth), kind="trec"), ranx.Run.from_file(str(run), kind="trec")
    return {name: float(value) for name, value in ranx.evaluate(qrels, ranked, TREC_MEASURES).items()}


if __name__ == "__main__":
    print(json.dumps({"squad": squad, "ranx": ranx}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))))
