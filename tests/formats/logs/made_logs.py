"""Small logs in each harness's layout, and a way to read them."""

import json
import struct
import zlib
from statistics import fmean

from evalstore.formats.logs import read_logs
from evalstore.formats.logs.inspect_ai.archive import zstd
from evalstore.formats.shapes import Shape
from evalstore.formats.sources import as_source
from evalstore.records import ReadOptions

STAMP = "2025-03-01T10-00-00.123456"
DOCS = [
    {"question": "Largest planet?", "choices": ["Mars", "Jupiter"], "label": 1, "subject": "space"},
    {"question": "Closest star?", "choices": ["Sun", "Sirius"], "label": 0, "subject": "space"},
    {"question": "Lightest gas?", "choices": ["Neon", "Hydrogen"], "label": 1, "subject": "matter"},
]


def read(*sources, shape=None, **options):
    """The runs, and all warnings as one text."""
    warnings = []
    runs = read_logs(
        [as_source(source) for source in sources], ReadOptions(**options), warnings.append, shape or Shape(unnamed="m")
    )
    return runs, "\n".join(warnings)


def scores(run, metric):
    return [sample.scores.get(metric) for sample in run.samples]


def write(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, indent=1))
    return path


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def choice_row(doc_id, doc, logits=(-1.0, -2.0), *, prompt="Q:", delimiter=" ", target=None):
    """As up to 0.4.2. With the default logits the model picks the first option."""
    return {
        "doc_id": doc_id,
        "doc": doc,
        "target": doc["label"] if target is None else target,
        "arguments": [[prompt + doc["question"], delimiter + option] for option in doc["choices"]],
        "resps": [[[logit, False]] for logit in logits],
        "filtered_resps": [[logit, False] for logit in logits],
        "acc": float(logits.index(max(logits)) == doc["label"]),
    }


def choice_rows(**settings):
    return [choice_row(doc_id, doc, **settings) for doc_id, doc in enumerate(DOCS)]


def generated_row(doc_id, answer, score, **extra):
    return {
        "doc_id": doc_id,
        "doc": {"question": f"What is {doc_id} + 1?", "answer": doc_id + 1},
        "target": doc_id + 1,
        "arguments": [[f"Q: What is {doc_id} + 1?", {"until": ["\n"]}]],
        "resps": [[f"It is {answer}"]],
        "filtered_resps": [answer],
        "exact_match": score,
    } | extra


def stringified(row):
    """As from 0.4.3."""

    def texts(value):
        return list(map(texts, value)) if isinstance(value, list) else str(value)

    arguments = {f"gen_args_{i}": {"arg_0": pair[0], "arg_1": pair[1]} for i, pair in enumerate(row["arguments"])}
    changed = {name: texts(row[name]) for name in ("resps", "filtered_resps")}
    return row | changed | {"arguments": arguments, "target": str(row["target"])}


def lm_eval_results(task="quiz", figures=None, config=None, count=3, **top):
    usual = {"output_type": "multiple_choice", "doc_to_text": "Q:{{question}}", "doc_to_target": "label"}
    return {
        "results": {task: figures or {"acc,none": 1 / 3, "acc_stderr,none": 0.33}},
        "configs": {task: usual | (config or {})},
        "n-shot": {task: 0},
        "n-samples": {task: {"original": 100, "effective": count}},
        "config": {"model": "hf", "model_args": "pretrained=org/tiny"},
        "date": 1740823200.0,
    } | top


def lm_eval_log(folder, rows=None, *, stamp=STAMP, task="quiz", **results):
    rows = rows or choice_rows()
    write_lines(folder / f"samples_{task}_{stamp}.jsonl", map(stringified, rows))
    results.setdefault("figures", {"acc,none": fmean(row.get("acc", 0) for row in rows)})
    return write(folder / f"results_{stamp}.json", lm_eval_results(task, **results))


def inspect_sample(sample_id, value="C", **fields):
    return {
        "id": sample_id,
        "epoch": 1,
        "input": f"Question {sample_id}",
        "target": "yes",
        "output": {"choices": [{"message": {"role": "assistant", "content": "I say yes"}}]},
        "scores": {"match": {"value": value}},
    } | fields


def inspect_score(value, name="match", **fields):
    return {"name": name, "scorer": name, "metrics": {"accuracy": {"name": "accuracy", "value": value}}} | fields


def inspect_header(total=2, summaries=None, **spec):
    return {
        "version": 2,
        "status": "success",
        "eval": {"task": "quiz", "model": "lab/tiny", "created": "2025-03-01T12:00:00+02:00", "dataset": {}} | spec,
        "plan": {"steps": [{"solver": "generate"}], "config": {"temperature": 0.5, "max_connections": 9}},
        "results": {"total_samples": total, "scores": summaries or [inspect_score(0.5)]},
    }


def inspect_log(path, samples, **header):
    """Unless `summaries` are given, the log reports an accuracy only if every sample is plainly right or wrong."""
    grades = [(sample["scores"] or {}).get("match", {}).get("value") for sample in samples]
    accuracy = grades.count("C") / len(grades) if grades and all(grade in ("C", "I") for grade in grades) else None
    header.setdefault("summaries", [inspect_score(accuracy)])
    return write(path, inspect_header(**{"total": len(samples)} | header) | {"samples": samples})


def archive(path, members, method="zstd"):
    """Writes (name, value) pairs by hand, since `zipfile` has Zstandard only from Python 3.14."""
    body = directory = b""
    for name, value in members:
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        if method == "zstd":  # in two frames, as Inspect writes large members
            number, packed = 93, zstd.compress(data[:10]) + zstd.compress(data[10:])
        else:
            number, packed = 8, zlib.compress(data, wbits=-15)
        entry = struct.pack("<5H3L2H", 20, 0, number, 0, 33, zlib.crc32(data), len(packed), len(data), len(name), 0)
        directory += b"PK\1\2\x14\0" + entry + struct.pack("<3H2L", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + entry + name.encode() + packed
    end = struct.pack("<4H2LH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    path.write_bytes(body + directory + b"PK\5\6" + end)
    return path


def sample_members(samples):
    return [(f"samples/{sample['id']}_epoch_{sample['epoch']}.json", sample) for sample in samples]


def helm_stat(name, mean, split="test", **context):
    return {"name": {"name": name, "split": split} | context, "count": 1, "sum": mean, "sum_squared": 0, "mean": mean}


def helm_state(instance_id, split="test", text=" B", trial=0, **instance):
    references = [{"output": {"text": "red"}, "tags": []}, {"output": {"text": "sky blue"}, "tags": ["correct"]}]
    return {
        "instance": {"input": {"text": f"Colour {instance_id}?"}, "references": references, "split": split}
        | {"id": instance_id}
        | instance,
        "train_trial_index": trial,
        "result": {"success": True, "completions": [{"text": text}], "request_datetime": 1740823200},
    }


def helm_entry(instance_id, value, split="test", trial=0, **fields):
    stats = [helm_stat(name, mean, split) for name, mean in [("num_prompt_tokens", 9), ("exact_match", value)]]
    stats += [helm_stat("f1_score", 0.5, split), helm_stat("inference_runtime", 0.2, split)]
    return {"instance_id": instance_id, "train_trial_index": trial, "stats": stats} | fields


def helm_log(folder, states=None, entries=None, stats=None, method="multiple_choice_joint", name=None):
    adapter = {"method": method, "model": "lab/tiny", "max_tokens": 1}
    write(folder / "run_spec.json", {"name": name or "quiz:topic=art,model=lab_tiny", "adapter_spec": adapter})
    write(folder / "scenario_state.json", {"request_states": states or [helm_state("id1"), helm_state("id2")]})
    entries = entries or [helm_entry("id1", 1), helm_entry("id2", 0)]
    write(folder / "per_instance_stats.json", entries)
    matches = [stat["mean"] for entry in entries for stat in entry["stats"] if stat["name"]["name"] == "exact_match"]
    write(folder / "stats.json", stats or [helm_stat("exact_match", fmean(matches))])
    return folder


def eee_result(result_id="r1", score=0.5, name="quiz", **metric):
    return {
        "evaluation_result_id": result_id,
        "evaluation_name": name,
        "metric_config": {"metric_id": "accuracy", "lower_is_better": False} | metric,
        "score_details": {"score": score},
    }


def eee_row(sample_id, score, result_id="r1", **fields):
    return {
        "evaluation_id": "quiz/lab_tiny/1",
        "model_id": "lab/tiny",
        "evaluation_name": "quiz",
        "evaluation_result_id": result_id,
        "sample_id": sample_id,
        "input": {"raw": f"Question {sample_id}", "reference": ["4"]},
        "output": {"raw": ["It is 4."]},
        "answer_attribution": [{"extracted_value": "4", "is_terminal": True}],
        "evaluation": {"score": score},
    } | fields


def eee_log(folder, rows=None, results=None, total=None):
    rows = rows or [eee_row("a", 1), eee_row("b", 0)]
    write_lines(folder / "one_samples.jsonl", rows)
    record = {
        "schema_version": "0.3.0",
        "evaluation_id": "quiz/lab_tiny/1",
        "evaluation_timestamp": "1740823200",
        "model_info": {"id": "lab/tiny", "name": "tiny"},
        "evaluation_results": results or [eee_result()],
        "detailed_evaluation_results": {"file_path": "data/quiz/one_samples.jsonl", "total_rows": total or len(rows)},
    }
    return write(folder / "one.json", record)
