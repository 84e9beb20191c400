"""Result files of every shape give the runs that plain files of the same answers would."""

import json
from pathlib import Path

import pandas as pd
import pytest

import evalstore
from evalstore import InputError
from evalstore.formats import as_source
from evalstore.formats.shapes import Shape, in_numeric_order, named_files
from evalstore.records import ReadOptions
from evalstore.tasks import TASKS
from evalstore.tasks.truth_files import TruthRequest
from evalstore.truth.files import read_truth

TRUTH = [
    {"id": name, "question": f"Where is {name}?", "answers": [answer]}
    for name, answer in (("a", "Paris"), ("b", "Rome"))
]
QRELS = "051 0 a 1\n052 0 b 1\n"


@pytest.fixture(scope="module")
def memory():
    with evalstore.open(":memory:") as store:
        yield store


class Bench:
    """A dataset of its own in a shared store, and a folder to write files in."""

    def __init__(self, store, name):
        self.store, self.name = store, name

    def write(self, name, content):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
        return name

    def truth(self, content=TRUTH, **options):
        return self.store.add_truth(self.name, self.write("truth", content), **options)

    def ingest(self, *contents, **options):
        """Gives each run's model and value. A content is written as `m`, or is a name and a content."""
        files = [self.write(*(each if isinstance(each, tuple) else ("m", each))) for each in contents]
        self.rows = self.store.ingest(self.name, files, **options)
        return [(row.model, row.value) for row in self.rows]

    def refuses(self, cause, *contents, **options):
        with pytest.raises(InputError, match=cause):
            self.ingest(*contents, **options)


@pytest.fixture
def bench(memory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Bench(memory, tmp_path.name)


@pytest.mark.parametrize(
    ("given", "ordered"),
    [
        ("s-1000 s-1500 s-500", "s-500 s-1000 s-1500"),
        ("z10 final z9 a", "z9 final z10 a"),
        ("e10/out e2/out", "e2/out e10/out"),
        ("e0.5.csv e0.25.csv", "e0.25.csv e0.5.csv"),
        ("v1.10 v1.9 1.10.0 1.9.2", "v1.9 v1.10 1.9.2 1.10.0"),
    ],
)
def test_names_that_differ_only_in_numbers_are_sorted(given, ordered):
    assert [source.name for source in in_numeric_order(list(map(as_source, given.split())))] == ordered.split()


@pytest.mark.parametrize(
    ("given", "models"),
    [
        ("x/run.json y/run.json z/other.json", "x y other"),
        ("x/out/run.json y/out/run.json", "x y"),
        ("x/out/preds.json y/out/preds.json", "x y"),
        ("1/a.csv 1/b.csv 2/a.csv 2/b.csv", "1/a 1/b 2/a 2/b"),
        ("x/m.csv x/m.json", "m m"),
    ],
)
def test_files_of_one_name_go_by_their_folders(given, models):
    assert [file.model for file in named_files(list(map(as_source, given.split())))] == models.split()


def test_checkpoints_say_which_became_which(bench):
    bench.truth()
    files = ("step-1000", {"a": "Paris", "b": "Rome"}), ("step-500", {"a": "Paris", "b": "?"})
    assert bench.ingest(*files, model="net") == [("net", 0.5), ("net", 1)]
    assert bench.rows.notes[:2] == ("step-500 is the run net:1.", "step-1000 is the run net:2.")
    assert bench.ingest(("x/run.json", files[0][1]), model="{folder}-{stem}") == [("x-run", 1)]


def test_dotted_paths(bench):
    nested = [{"meta": {"Key": row["id"], "topic": "t"}, "gold": {"all": row["answers"]}} for row in TRUTH]
    bench.truth(nested, task="qa", map={"id": "meta.key", "answers": "gold.all"}, tag_column="meta.topic")
    assert bench.store.export_truth(bench.name)[0]["tags"] == {"meta.topic": "t"}
    rows = [{"id": "a", "out": {"v1.5": [{"text": "?"}, {"text": "Paris"}]}}, {"id": "b", "out": None}]
    assert bench.ingest(rows, map={"answer": "out.v1.5.-1.text"}) == [("m", 0.5)]
    bench.refuses("Did you mean 'out.v1.5.0.text'", rows, map={"answer": "out.v1.5.0.txt"})
    cells = 'id,out,out.text\na,"{""text"": ""?"", ""more"": ""Paris""}",Paris\nb,,Rome\n'
    assert bench.ingest(cells, map={"answer": "out.text"}) == [("m", 1)]
    assert bench.ingest(cells, map={"answer": "out.more"}) == [("m", 0.5)]
    assert bench.ingest({"a": {"out": {"said": "Paris"}}}, map={"answer": "out.said"}) == [("m", 0.5)]


def test_a_column_or_key_for_each_model(bench):
    bench.truth()
    both = [("GPT-3.5", 1), ("y", 0.5)]
    assert bench.ingest("id,p_GPT-3.5,p_y\na,Paris,Paris\nb,Rome,?\n", map={"answer": "p_{model}"}) == both
    wide = "id,answer,GPT-3.5,y\na,Paris,Paris,Paris\nb,Rome,Rome,?\n"
    assert bench.ingest(wide, map={"answer": "{model}"}) == both
    nested = [{"id": "a", "y": {"said": "Paris"}}, {"id": "b", "GPT-3.5": {"said": "Rome"}}]
    assert bench.ingest(nested, map={"answer": "{model}.said"}) == [("y", 0.5), ("GPT-3.5", 0.5)]
    by_model = {"GPT-3.5": {"a": "Paris", "b": "Rome"}, "y": {"a": "Paris", "b": "?"}}
    by_item = {"a": {"GPT-3.5": "Paris", "y": "Paris"}, "b": {"GPT-3.5": "Rome", "y": "?"}}
    assert bench.ingest(by_model, map={"answer": "{model}"}) == bench.ingest(by_item, map={"answer": "{model}"}) == both
    bench.refuses("no column fits", wide, map={"answer": "q_{model}"})
    bench.refuses("--run is for one run", wide, map={"answer": "{model}"}, run="r")


def test_a_row_for_each_model(bench):
    bench.truth()
    rows = "{},id,answer\nx,a,Paris\ny,a,Paris\nx,b,Rome\ny,b,Oslo\n".format
    assert bench.ingest(rows("Model")) == bench.ingest(rows("who"), map={"model": "who"}) == [("x", 1), ("y", 0.5)]
    assert bench.ingest(rows("system"), model="new-{model}") == [("new-x", 1), ("new-y", 0.5)]
    assert bench.ingest(rows("run").replace("x,", "1,").replace("y,", "2,")) == [("m", 1), ("m", 0.5)]
    assert len(bench.ingest(rows("model").replace("x,", "a name of very many words,"))) == 2
    bench.refuses("several models", rows("model"), model="m")
    bench.refuses("line 3: the 'model' is missing", rows("model").replace("y,a", ",a"))

    apart = "model,id,answer\nx,a,Paris\ny,b,Rome\n"
    bench.refuses("--map model=model for a run each", apart)
    assert bench.ingest(apart, map={"model": ""}) == [("m", 1)]
    assert bench.ingest(apart.replace("model", "system").replace("x,", "You are a very helpful guide,")) == [("m", 1)]


def test_an_id_for_each_call_is_no_run(bench):
    bench.truth()
    assert bench.ingest("run_id,id,answer\n7f,a,Paris\n9c,b,Rome\n") == [("m", 1)]


def test_ids_that_only_the_task_can_find(bench):
    bench.truth()
    farm = [{"task": "qa", "predictions": [{"id": row["id"], "answers": [{"answer": "Rome"}]}]} for row in TRUTH]
    assert bench.ingest(farm) == [("m", 0.5)]


def test_trec_tags_and_topic_numbers(bench):
    bench.truth(QRELS, primary="mrr")
    assert bench.ingest("051 Q0 a 1 0.9 good\n051 Q0 b 1 5 bad\n") == [("good", 0.5), ("bad", 0)]
    assert bench.ingest("51 Q0 a 1 2 t\n52 Q0 b 1 2 t\n") == [("m", 1)]
    assert bench.ingest(("1", "051 Q0 a 1 2 t1\n"), ("2", "052 Q0 b 1 2 t2\n"), join=True, model="j") == [("j", 1)]
    retry = ("1", "051 Q0 x 1 3 t\n051 Q0 a 2 2 t\n"), ("2", "051 Q0 a 1 1 t\n")
    bench.refuses("--repeats", *retry, join=True, model="r")
    assert bench.ingest(*retry, join=True, model="r", repeats="last") == [("r", 0.5)]


@pytest.mark.parametrize("glue", ["", " "])
def test_trec_lines_run_together(read, glue):
    with pytest.raises(InputError, match="line 2: two lines"):
        read.rows(f"1 Q0 c 2 1.5 t\n1 Q0 a 1 2.5 t{glue}2 Q0 b 1 2.5 t\n")
    with pytest.raises(InputError, match="line 2: two lines"):
        read.rows(f"1 0 c 1\n1 0 a 1{glue}2 0 b 1\n")
    assert len(read.rows("1 Q0 c 2 1.5 t more junk at the end\n")) == len(read.rows("1 0 c 1\n1 0 d 1 # 0 x 1\n")) - 1


def test_shards_and_retries(bench):
    bench.truth()
    first, retry = ("r/0", "id,answer\na,Paris\nb,Oslo\n"), ("r/1", {"b": "Rome", "a": "Paris"})
    bench.refuses(r"1 id comes more than once.*\('b'\).*--repeats", first, retry, join=True)
    for repeats, value in (("first", 0.5), ("last", 1), ("samples", 0.75)):
        assert bench.ingest(retry, first, join=True, repeats=repeats) == [("r", value)]
    assert bench.ingest("id,answer\na,Paris\nb,Oslo\nb,Rome\n", repeats="last") == [("m", 1)]
    assert bench.ingest(("r/llama-3-shard-0", first[1]), ("r/llama-3-shard-1", first[1]), join=True)[0][0] == "llama-3"
    shards = [(f"{model}/{row['id']}", {row["id"]: row["answers"][0]}) for model in "xy" for row in TRUTH]
    assert bench.ingest(*shards[:3], join=True, model="{folder}") == [("x", 1), ("y", 0.5)]
    bench.refuses("r/2 line 2: the start", first, ("r/2", "id,answer,start\nc,x,y\n"), join=True)


def test_joined_files_keep_their_samples_and_their_meanings(bench):
    bench.truth(QRELS, primary="mrr")
    head = "query_id,doc_id,score,sample\n"
    shards = ("1", f"{head}051,a,1,1\n051,x,2,2\n"), ("2", f"{head}052,b,1,1\n")
    assert bench.ingest(*shards, join=True, repeats="samples", model="m") == [("m", 0.75)]
    distances = "2", shards[1][1].replace("score", "distance")
    bench.refuses("'distance' where an earlier file has 'score'", shards[0], distances, join=True, model="m")


def test_the_parts_of_a_truth(read):
    def golds(*contents, **shape):
        sources = [read.file(content, f"part{10 - n}") for n, content in enumerate(reversed(contents))]
        truth = read_truth(sources, TruthRequest(ReadOptions(), read.warnings.append), TASKS["qa"], Shape(**shape))
        return [(item.id, item.answers[0].text, item.tags) for item in truth.items]

    assert golds("question,answer\np,x\n", "question,answer\nq,y\n", join=True) == [("0", "x", {}), ("1", "y", {})]
    with pytest.raises(InputError, match="--repeats first or last"):
        golds({"a": "x"}, "id,answer\na,y\n", join=True)
    assert golds({"a": "x"}, "id,answer\na,y\n", join=True, repeats="last") == [("a", "y", {})]


def test_rows_without_ids_go_by_their_question(bench):
    asked = [("Same?", "1"), ("Other?", "2"), ("Same?", "3")]
    bench.truth([{"question": question, "answers": [answer]} for question, answer in asked])
    rows = [{"question": f" {question}", "prediction": answer} for question, answer in asked]
    assert bench.ingest([rows[1], rows[0], rows[2]]) == bench.ingest(("m", [*rows])) == [("m", 1)]
    assert bench.ingest([rows[1]]) == [("m", pytest.approx(1 / 3))]
    assert bench.ingest([{"idx": n, **row} for n, row in enumerate([rows[1], rows[0], rows[2]])]) == [("m", 1)]
    other = {"question": "New?", "prediction": "3"}
    assert bench.ingest([*rows, other]) == [("m", 1)]
    assert "left out: 'New?'" in bench.rows.warnings[0]
    bench.refuses("1 row has a question.*--by-row", [*rows[:2], other])


def test_by_row(bench):
    bench.truth()
    rows = [{"prediction": "Paris"}, {"prediction": ""}]
    bench.refuses("--by-row", rows)
    bench.refuses("1 row and .* 2 items", rows[:1], by_row=True)
    assert bench.ingest(rows, by_row=True) == bench.ingest('["Paris", "?"]', by_row=True) == [("m", 0.5)]


def test_ids_in_an_index(bench):
    bench.truth("idx,question,answer\n1,p,Paris\n2,q,Rome\n3,r,Oslo\n", task="qa")
    frame = pd.DataFrame({"answer": ["Oslo", "Paris", "Rome"]}, index=[3, 1, 2])
    assert bench.ingest(frame.to_csv()) == bench.ingest(frame.to_json()) == [("m", 1)]
    frame.to_parquet("shuffled.parquet")
    frame.sort_index().set_axis(pd.RangeIndex(1, 4)).to_parquet("range.parquet")
    for given in ("shuffled.parquet", "range.parquet", frame):
        assert bench.store.ingest(bench.name, given, model="p")[0].value == 1
    bench.refuses("--by-row", frame.reset_index(drop=True).to_csv())
    bench.refuses("count from 0 and those of .* from 1", "id,answer\n0,Paris\n1,Rome\n2,Oslo\n")


def test_the_truths_own_numbering(read):
    def ids(content, **options):
        return [item.id for item in read.truth(content, task="qa", **options).items]

    assert ids(",answer\n3,x\n1,y\n") == ["3", "1"]
    assert ids(",answer\n0,x\n1,y\n0,z\n") == ids("idx,answer\n0,x\n1,y\n0,z\n") == ["0", "1", "2"]
    numbered = "No.,answer\n1,x\n2,y\n3,z\n"
    with pytest.raises(InputError, match=r"--map 'id=no\.'"):
        ids(numbered)
    assert ids(numbered, map={"id": ""}) == ["0", "1", "2"]
    assert ids("who,question,answer\nx,p,1\ny,p,1\nx,q,2\ny,q,2\n", map={"model": "who"}) == ["0", "1"]


def test_other_spellings_of_ids(bench):
    bench.truth([{"id": name, "answers": ["x"]} for name in ("caf\u00e9", "10", "007", "100000")], task="qa")
    assert bench.ingest(dict.fromkeys(("cafe\u0301", "10.0", "7", "1e+05"), "x")) == [("m", 1)]
    assert bench.ingest("id,answer\n007,x\n7,y\n010,x\n") == [("m", 0.25)]
    bench.refuses(r"line 3: the id 1\.2316E\+18", "id,answer\n10,x\n1.2316E+18,x\n")
    bench.store.edit_truth(bench.name, [{"id": "cafe\u0301", "answer": "y"}, {"id": "10.0", "drop": True}])
    assert [row["id"] for row in bench.store.export_truth(bench.name)] == ["caf\u00e9", "007", "100000"]


def test_an_id_that_exists_is_itself(bench):
    bench.truth([{"id": name, "answers": [name]} for name in ("1", "1.0", "01")], task="qa")
    assert bench.ingest({"1": "1", "1.0": "1.0", "01": "01"}) == [("m", 1)]
    bench.refuses("'001' is not in .* may be", {"001": "1"})


@pytest.mark.parametrize("label", ["relevant", "matches"])
def test_other_spellings_of_documents_and_targets(bench, label):
    bench.truth([{"id": "q", label: ["10", "20.0", "caf\u00e9"]}])
    given, column = ["10.0", "20", "cafe\u0301"], "doc_id" if label == "relevant" else "target_id"
    rows = f"query_id,{column},score\n" + "".join(f"q,{name},1\n" for name in given)
    for run in (rows, {"q": given}, {"q": dict.fromkeys(given, 1)}, [{"id": "q", "prediction": json.dumps(given)}] * 2):
        assert bench.ingest(run) == [("m", 1)]


def test_gold_is_spelt_as_the_files_of_texts_are(read):
    sides = {"queries": "id,text\ncaf\u00e9,x\nr,y\n", "targets": "id,text\n10,x\n"}
    truth = read.truth("query_id,target_id\ncafe\u0301,10.0\nr,\n", **sides)
    assert [(item.id, item.matches) for item in truth.items] == [("caf\u00e9", ("10",)), ("r", ())]
    assert read.truth("query_id,target_id\ncafe\u0301,10\n", previous=truth).items[0].id == "caf\u00e9"


def test_score_keeps_each_mapping_to_its_side(bench):
    truth = bench.write("t", "key,ref,answer\na,b,Paris\nb,a,Rome\n")
    run = bench.write("m", "key,ref,answer\nb,a,Paris\na,b,Oslo\n")
    assert evalstore.score(truth, run, task="qa", map={"truth.id": "key", "predictions.id": "ref"})[0].value == 0.5
    both = bench.write("both", "question,gold,p_x\nq,Paris,Paris\nr,Rome,Oslo\n")
    rows = evalstore.score(both, both, task="qa", map={"truth.answer": "gold", "answer": "p_{model}"})
    assert [(row.model, row.value) for row in rows] == [("x", 0.5)]


def test_batch_results(read):
    def openai(name, body, status=200):
        return {"id": "request", "custom_id": name, "response": {"status_code": status, "body": body}, "error": None}

    def anthropic(name, kind, **result):
        return {"custom_id": name, "result": {"type": kind, **result}}

    thought = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "Hm"}]}
    said = {"type": "message", "content": [{"type": "output_text", "text": "x"}]}
    blocks = [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "x"}, {"type": "text", "text": "y"}]
    lines = [
        openai("chat", {"choices": [{"message": {"content": text}, "finish_reason": "stop"} for text in "xy"]}),
        openai("legacy", {"choices": [{"text": "x", "finish_reason": "length"}]}),
        openai("responses", {"output": [thought, said], "incomplete_details": {"reason": "max_output_tokens"}}),
        openai("bad", {"error": {"message": "too long"}}, 400),
        {"id": "request", "custom_id": "late", "response": None, "error": {"code": "batch_expired"}},
        anthropic("message", "succeeded", message={"content": blocks, "stop_reason": "max_tokens"}),
        anthropic("busy", "errored", error={"type": "error", "error": {"message": "overloaded"}}),
        anthropic("off", "canceled"),
    ]
    assert [(row["id"], row["response"], row["finish_reason"], row["error"]) for row in read.rows(lines)] == [
        ("chat", "x", "stop", None),
        ("chat", "y", "stop", None),
        ("legacy", "x", "length", None),
        ("responses", "x", "length", None),
        ("bad", None, None, "too long"),
        ("late", None, None, "batch_expired"),
        ("message", "xy", "length", None),
        ("busy", None, None, "overloaded"),
        ("off", None, None, "canceled"),
    ]
    assert read.rows(lines[-1:])[0]["error"] == "canceled"
