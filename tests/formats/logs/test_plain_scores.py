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
    assert (run.dataset, run.model, run.date, run.has_logits, warnings) == (None, None, None, False, "")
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


def test_blank_scores_are_counted_in_a_warning(tmp_path):
    run, warnings = run_of(tmp_path, "id,judge\na,1\nb,\nc,NA\n")
    assert scores(run, "judge") == [1, None, None]
    assert "2 samples" in warnings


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
