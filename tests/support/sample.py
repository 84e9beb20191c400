"""A small store with every task, two versions of each dataset and users' own metrics, and ways to look into it."""

import subprocess
import sys
from contextlib import contextmanager

import duckdb

import evalstore
from evalstore.db import views
from evalstore.db.schema import metadata

SECRET = "q7zk29xw"
AWKWARD = 'a,"b"\r\n\\.\n\\N\t\x1b[31m :x %s ? é😀 \'; --'
DATASETS = ("choice", "logged", "matching", "qa", "ranking")
PROGRAM = (sys.executable, "-m", "evalstore_cli")


@evalstore.metric
def length(item, prediction):
    return len(prediction.answer) / 7


def fill(store, without=None):
    """Item "s" of each dataset holds the secret. `without` names an item to leave out of everything."""

    def kept(rows, key="id"):
        return [row for row in rows if row[key] != without]

    def ingest(dataset, rows, model, key="id", **options):
        store.ingest(dataset, kept(rows, key), model=model, date="2026-01-02T03:04:05.678901", **options)

    qa = [
        {"id": "s", "question": f"{SECRET}?", "context": f"{SECRET} it is", "answers": [SECRET], "tags": {"t": SECRET}},
        {"id": "a", "question": AWKWARD, "context": "red and blue", "answers": ["red"], "tags": {"t": "x"}},
        {"id": "b", "question": "", "context": "red and blue", "answers": ["The blue"]},
        {"id": "c", "question": "None?", "context": "green", "answers": []},
    ]
    store.add_truth("qa", kept(qa), task="qa")
    for model, answers in {
        "one": [SECRET, "Red!", "", ""],
        "two": [f"x {SECRET}", AWKWARD, "blue sky", "green"],
    }.items():
        rows = [{"id": key, "answer": answer} for key, answer in zip("sabc", answers, strict=True)]
        ingest("qa", [*rows, {"id": f"unknown-{model}", "answer": "?"}], model, params={"p": AWKWARD}, tags=["t"])
    store.add_truth("qa", kept(qa), normalizer="exact", note=AWKWARD)
    store.rescore("qa", metric=length)
    store.add_metric("filled", sql="select run, item, length(prediction) / 9.0 as value from predictions")
    store.rescore("qa@v1", metric="filled")
    store.rescore("qa", metric="filled")

    choice = [{"id": key, "question": f"{key}?", "options": ["w", "x", "y"], "answer": "A"} for key in "abc"]
    store.add_truth("choice", kept([{"id": "s", "options": [SECRET, "x", "y"], "answer": "A"}, *choice]), task="choice")
    ingest("choice", [{"id": k, "answer": a} for k, a in zip("sabc", [SECRET, "w", "B", "?"], strict=True)], "text")
    ingest("choice", [{"id": key, "logits": [0.1 * i, 0.15, -1e-300]} for i, key in enumerate("sabc")], "logits")
    ingest("choice", [{"id": key, "answer": "B"} for key in "sab"], "hidden")
    store.retract("choice", "hidden")
    store.edit_truth("choice", [{"id": "b", "answer": "B"}])
    store.rescore("choice", metric="macro_f1")

    ranking = [{"id": key, "relevant": {doc: 2, "d2": 1}} for key, doc in zip("sab", [SECRET, "d1", "d3"], strict=True)]
    store.add_truth("ranking", kept(ranking), task="ranking")
    ranked = {"s": [SECRET], "a": ["d2", "d1"], "b": ["d9", "d3"]}
    ingest("ranking", [{"id": key, "ranked": docs} for key, docs in ranked.items()], "lists")
    store.edit_truth("ranking", [{"id": "b", "relevant": ["d9"]}])

    queries = {"twin1": "same", "twin2": "same", "s": SECRET, "a": "broken"}
    targets = {"t1": "tie", "t2": "tie", "t3": "three", "t4": "four", "ts": f"{SECRET}!", "ts2": f"{SECRET}!"}
    sides = {
        "queries": kept([{"id": key, "text": text} for key, text in queries.items()]),
        "targets": [{"id": key, "text": text} for key, text in targets.items() if without != "s" or "s" not in key],
    }
    gold = [("twin1", "t1"), ("twin2", "t3"), ("s", "ts"), ("a", "t3"), ("a", "t4")]
    for pairs in (gold, gold[:-1]):
        store.add_truth("matching", kept(_pairs(pairs), "query_id"), task="matching", duplicates="pool", **sides)
        if pairs is gold:
            ingest("matching", _pairs([("twin1", "t4"), ("twin2", "t3"), ("s", "ts"), ("a", "t4")]), "m", "query_id")

    for model, keys in (("first", "sa"), ("second", "sab")):
        rows = [{"id": key, "judge": index / 3} for index, key in enumerate(keys) if key != without]
        store.import_logs(rows, dataset="logged", model=model, date="2026-01-03")


def _pairs(pairs):
    return [{"query_id": query, "target_id": target} for query, target in pairs]


@contextmanager
def connected(db):
    """The engine's own connection, as a user without evalstore has it."""
    if "://" in db:
        import psycopg

        connection = psycopg.connect(db, autocommit=True)
    else:
        connection = duckdb.connect(db)
    with connection:
        yield connection


def execute(db, *statements):
    with connected(db) as connection:
        for statement in statements:
            connection.execute(statement)


def _rows_of(db, relations):
    with connected(db) as connection:
        return {name: connection.execute(f"select * from {name}").fetchall() for name in relations}


def tables(db):
    """Every row, exactly."""
    return {name: sorted(rows, key=repr) for name, rows in _rows_of(db, metadata.tables).items()}


def public_views(db):
    """Every row, with numbers rounded, but for the log, which a rebuild or an upgrade adds to."""
    return {
        name: sorted((tuple(round(v, 9) + 0 if isinstance(v, float) else v for v in row) for row in rows), key=repr)
        for name, rows in _rows_of(db, views.public_view_names()).items()
        if name != "events"
    }


def move_outside(db):
    """Makes the run `lists:1` one that was scored elsewhere, with only its scores in the store."""
    execute(
        db,
        "delete from es_ranking_predictions",
        "update es_runs set location = '/lake/lists', fingerprint = 'f' where name = 'lists:1'",
    )


def start(db, *arguments, **options):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*PROGRAM, *map(str, arguments), "--db", db], **streams | options)


def command(db, *arguments, status=0, **options):
    """Runs a command in a process of its own, and returns what it wrote to standard error."""
    process = start(db, *arguments, **options)
    _, said = process.communicate(timeout=120)
    assert process.returncode == status, said
    assert "Traceback" not in said
    return said


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())
