"""Real systems' output, against the figures of the official scripts and of trec_eval."""

import csv
import gzip
import json

import pytest

from oracles import matching, qa
from oracles.agreement import assert_agrees, close, every_metric

TREC_NAMES = {"map": "map", "Rprec": "r_precision", "bpref": "bpref", "recip_rank": "mrr", "ndcg": "ndcg"}
TREC_NAMES |= {
    f"{theirs}_{k}": f"{ours}@{k}"
    for theirs, ours in {"P": "precision", "recall": "recall", "ndcg_cut": "ndcg", "map_cut": "map"}.items()
    for k in (5, 30, 1000)
} | {"success_1": "success@1", "success_10": "success@10"}


def read_json(path):
    return json.loads(gzip.decompress(path.read_bytes()))


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("output", "qrels", "run", "min_grade"),
    [
        ("out.test.aq", "qrels.test", "results.test", 1),
        ("out.test.aqc", "qrels.test", "results.trunc", 1),
        ("out.test.aql", "qrels.rel_level", "results.test", 2),
    ],
)
def test_trec_evals_own_output(store, public_data, output, qrels, run, min_grade):
    folder = public_data / "trec"
    store.add_truth("d", folder / qrels, min_grade=min_grade)
    store.ingest("d", folder / run, model="m")
    lines = [line.split() for line in (folder / output).read_text().splitlines()]
    printed = {(TREC_NAMES[line[0]], line[1]): float(line[2]) for line in lines if line[0] in TREC_NAMES}
    store.rescore("d", metric=list(TREC_NAMES.values()))
    query = "select metric, item, value from item_results union all select metric, 'all', value from leaderboard"
    ours = {(row.metric, row.item): row.value for row in store.sql(query)}
    assert len(printed) >= 3 * len(TREC_NAMES)
    assert {key: ours[key] for key in printed} == pytest.approx(printed, abs=0.000051)


@pytest.mark.parametrize(("name", "truth", "systems"), [("squad11", "dev-v1.1", 10), ("squad20", "dev-v2.0", 5)])
def test_15_squad_systems_as_the_official_scripts_score_them(store, public_data, name, truth, systems):
    folder = public_data / name
    store.add_truth("d", folder / f"{truth}.json.gz")
    runs = {path.name: path for path in sorted(folder.glob("runs/*"))}
    for scores in folder.glob("null_odds/*"):
        store.ingest("d", runs.pop(scores.name), no_answer_scores=scores)
    store.ingest("d", list(runs.values()))
    official = json.loads((public_data / "expected.json").read_text())[name]
    assert len(store.leaderboard("d")) == len(official) == systems
    for model, figures in official.items():
        ours = {row.metric: row.value for row in store.show("d", model)}
        assert {metric: ours[metric] for metric in figures} == close(figures), model


def test_a_real_n_best_list(store, public_data):
    paths = public_data / "xquad/xquad.en.json.gz", public_data / "xquad/distilbert-nbest.json.gz"
    truth = [
        {"id": item["id"], "answers": [{"text": a["text"], "start": a["answer_start"]} for a in item["answers"]]}
        for article in read_json(paths[0])["data"]
        for paragraph in article["paragraphs"]
        for item in paragraph["qas"]
    ]
    rows = [{**each, "id": name, "answer": each["text"]} for name, some in read_json(paths[1]).items() for each in some]
    store.add_truth("d", paths[0])
    store.ingest("d", paths[1], model="m")
    for row in store.show("d", "m", metric=["em@3", "f1@7", "accuracy@1", "accuracy@10"]):
        assert_agrees(row, qa.expect(row.metric, truth, rows))


def test_real_broken_segments(store, public_data):
    folder = public_data / "textberg"
    store.add_truth("d", folder / "gold.csv", queries=folder / "queries.csv", targets=folder / "targets.csv")
    store.ingest("d", folder / "runs/ratio.csv", model="m")
    gold = {}
    for row in read_csv(folder / "gold.csv"):
        gold.setdefault(row["query_id"], []).extend(filter(None, [row["target_id"]]))
    truth = [
        {"id": row["query_id"], "text": row["text"], "matches": gold.get(row["query_id"])}
        for row in read_csv(folder / "queries.csv")
    ]
    truth += read_csv(folder / "targets.csv")
    rows = [row | {"score": float(row["score"] or 0)} for row in read_csv(folder / "runs/ratio.csv")]
    for row in store.show("d", "m", metric=every_metric("matching", [1])):
        assert_agrees(row, matching.expect(row.metric, truth, rows))
