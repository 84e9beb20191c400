import pytest

from evalstore.errors import InputError
from evalstore.records import Item
from formats.logs.made_logs import read, scores


def run_of(tmp_path, text, **options):
    (tmp_path / "m.csv").write_text(text)
    (run,), warnings = read(tmp_path / "m.csv", **options)
    return run, warnings


def test_each_numeric_column_is_a_metric(tmp_path):
    run, warnings = run_of(tmp_path, ",ID,Judge Score,passed,note\n0,007,0.5,TRUE,fine\n1,7,1,false,good\n")
    assert (run.dataset, run.model, run.date, run.has_logits, warnings) == (None, "m", None, False, "")
    assert [item.id for item in run.items] == ["007", "7"]
    assert [metric.name for metric in run.metrics] == ["judge score", "passed"]
    assert run.samples[0].scores == {"judge score": 0.5, "passed": 1}


def test_rows_in_memory_with_samples():
    rows = [{"id": 1, "sample": 5, "f1": 0.25}, {"id": 1, "sample": 0, "f1": 1}, {"id": 1, "sample": 0, "f1": 1}]
    (run,), _ = read(rows)
    assert [(sample.sample, sample.scores["f1"]) for sample in run.samples] == [(1, 1), (2, 0.25)]


def test_map_tags_and_text_fields(tmp_path):
    text = "key;year;question;target;prediction;GPT-4\na;2020;2+2?;4;5;0,5\n"
    run, _ = run_of(tmp_path, text, map={"id": "key", "judge": "gpt-4"}, tag_columns=["Year"])
    assert run.items == [Item("a", "2+2?", target="4", tags={"year": "2020"})]
    assert (run.samples[0].prediction, run.samples[0].scores) == ("5", {"judge": 0.5})


@pytest.mark.parametrize(
    ("choice", "expected"), [("zero", [9, "absent", "absent"]), ("skip", [9, None, None]), ("keep", [9, "absent", -1])]
)
def test_blanks_and_codes_for_failure(tmp_path, choice, expected):
    run, _ = run_of(tmp_path, "id,judge\na,9\nb,NA\nc,-1\n", unscored=choice)
    assert [sample.scores.get("judge", "absent") for sample in run.samples] == expected


@pytest.mark.parametrize("values", [(-2, 1, 1), (-1, -2.5, 3)])
def test_negative_scores_are_no_codes(values):
    (run,), _ = read([{"id": n, "reward": value} for n, value in enumerate(values)])
    assert scores(run, "reward") == list(values)


@pytest.mark.parametrize(
    ("header", "main"),
    [("seed,turns,is_correct,score", "is_correct"), ("turns,gpt4_judge,judge_latency", "gpt4_judge"), ("a,b", None)],
)
def test_the_main_metric_is_told_by_its_name(tmp_path, header, main):
    run, _ = run_of(tmp_path, f"id,{header}\nq{',1' * len(header.split(','))}\n")
    assert (run.metrics[0].name if run.names_primary else None) == main


@pytest.mark.parametrize(
    ("rows", "ids"),
    [
        ("a,1\nb,1\nTotal,2", "a b"),
        ("1,1\n2,1\nSum,2\nMean:,1", "1 2"),
        ("a,1\nb,0\nc,0\nAverage,0.33", "a b c"),
        ("min,1\nmax,0\nsum,1", "min max sum"),
    ],
)
def test_totals_are_no_items(tmp_path, rows, ids):
    run, _ = run_of(tmp_path, f"id,score\n{rows}\n")
    assert [item.id for item in run.items] == ids.split()


def test_words_are_scores_and_other_columns_are_named(tmp_path):
    run, warnings = run_of(tmp_path, "id,safe,test,comment\na,Yes,FAIL,fine\nb,no,pass,odd\n")
    assert (scores(run, "safe"), scores(run, "test"), warnings) == ([1, 0], [0, 1], "")
    assert "'comment'" in run.notes[0]
    with pytest.raises(InputError, match=r"line 2.*'fine'"):
        read(tmp_path / "m.csv", map={"judge": "comment"})


def test_well_known_losses():
    losses = [
        "latency",
        "latency_ms",
        "time_in_s",
        "cost_usd",
        "cost_per_token",
        "total_tokens",
        "word_error_rate",
        "wer",
        "eval_loss",
        "rmse",
    ]
    others = [
        "score",
        "tokens_per_second",
        "error_free",
        "no_errors",
        "on_time",
        "error_detection_f1",
        "time_accuracy",
        "refusal_rate",
    ]
    (run,), _ = read([{"id": 1} | dict.fromkeys(losses + others, 1)])
    directions = {metric.name: metric.lower_is_better for metric in run.metrics}
    assert directions == dict.fromkeys(losses, True) | dict.fromkeys(others)


def test_a_column_of_mostly_text_is_left_out_with_a_warning(tmp_path):
    run, warnings = run_of(tmp_path, "id,judge,note\na,1,fine\nb,0,42\nc,1,bad\n")
    assert [metric.name for metric in run.metrics] == ["judge"]
    assert "column 'note' is not a metric" in warnings


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,judge\na,1\nb,oops\nc,0\n", "line 3.*'oops'"),
        ("id,judge\na,1\nb,inf\n", "line 3.*not finite"),
        ("id,judge,share\na,1,85%\nb,1,90%\n", "85%"),
        ("id,judge\na,1\na,0\n", "line 3.*repeated"),
        ("id,judge\na,1\nb,\n", "blank in 1 row, as at line 3.*--unscored"),
        ("id,judge\na,1\nb,0\nc,-1\n", "-1 in 1 row.*--unscored"),
        ("id,note\na,fine\n", "no column of numbers"),
        ("name,judge\na,1\n", "--map id=COLUMN"),
        ('{"accuracy": 0.5, "f1": 0.7}', "neither a log"),
    ],
)
def test_refusals(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        run_of(tmp_path, text)


def test_row_numbers_and_other_ids_are_no_metrics(tmp_path):
    text = "index,id,prompt_id,valid\n0,a,17,1\n1,b,18,0\n"
    assert [metric.name for metric in run_of(tmp_path, text)[0].metrics] == ["valid"]
    assert "gini" in [metric.name for metric in run_of(tmp_path, text, map={"gini": "index"})[0].metrics]
