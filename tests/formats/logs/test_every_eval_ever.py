from datetime import UTC, datetime

import pytest

from evalstore.errors import InputError
from evalstore.records import Item, LoggedMetric, LoggedSample
from formats.logs.made_logs import eee_log, eee_result, eee_row, read, scores


def test_a_pair(tmp_path):
    (run,), warnings = read(eee_log(tmp_path))
    assert (run.dataset, run.model, run.date, warnings) == (
        "quiz",
        "lab/tiny",
        datetime(2025, 3, 1, 10, tzinfo=UTC),
        "",
    )
    assert run.items[0] == Item("a", "Question a", target="4")
    assert run.samples[0] == LoggedSample("a", 1, {"eee/accuracy": 1}, "4", responses=("It is 4.",))
    assert run.metrics == [LoggedMetric("eee/accuracy", 0.5, False)]


def test_a_renamed_instance_file_finds_its_record(tmp_path):
    expected = read(eee_log(tmp_path))
    assert read((tmp_path / "one_samples.jsonl").rename(tmp_path / "rows.txt")) == expected


def test_either_file_alone(tmp_path):
    eee_log(tmp_path / "a").unlink()
    with pytest.raises(InputError, match="no Every Eval Ever record"):
        read(tmp_path / "a")
    eee_log(tmp_path / "b").with_name("one_samples.jsonl").unlink()
    runs, warnings = read(tmp_path / "b")
    assert runs == []
    assert "skipped task 'quiz'" in warnings


def test_a_row_for_each_metric_is_one_sample(tmp_path):
    results = [eee_result(), eee_result("r2", 3, metric_id="WER", lower_is_better=True), eee_result("judge:accuracy")]
    rows = [eee_row("a", 3, "r2"), eee_row("a", 1), eee_row("a", 0, "judge:accuracy")]
    (run,), _ = read(eee_log(tmp_path, rows, results))
    assert [sample.scores for sample in run.samples] == [{"eee/accuracy": 1, "eee/wer": 3, "eee/judge:accuracy": 0}]
    assert [metric.lower_is_better for metric in run.metrics] == [False, True, False]


def test_results_on_different_samples_are_one_metric(tmp_path):
    results = [eee_result("em:law", 1), eee_result("em:art", 0)]
    (run,), _ = read(eee_log(tmp_path, [eee_row("a", 1, "em:law"), eee_row("b", 0, "em:art")], results))
    assert scores(run, "eee/accuracy") == [1, 0]
    assert "'em:law' alone" in run.metrics[0].why_it_may_differ


def test_epochs_errors_and_unknown_levels(tmp_path):
    rows = [eee_row("a", 1, metadata={"epoch": "1"}), eee_row("a", 0, None, metadata={"epoch": "2"}, error="timeout")]
    (run,), warnings = read(eee_log(tmp_path, [*rows, eee_row("b", -1)], [eee_result(score=1, has_unknown_level=True)]))
    assert [(sample.sample, sample.errored) for sample in run.samples] == [(1, False), (2, True), (1, False)]
    assert scores(run, "eee/accuracy") == [1, None, None]
    assert "1 sample" in warnings


def test_a_percentage_is_reported_on_the_scale_of_the_rows(tmp_path):
    (run,), warnings = read(eee_log(tmp_path, results=[eee_result(score=50, metric_unit="percent")], total=7))
    assert run.metrics[0].reported == 0.5
    assert "declares 7 samples, but the log holds only 2" in warnings


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (eee_row("b", 1, model_id="lab/big"), "model 'lab/big'"),
        (eee_row("b", 1, "r9"), "no result with the id 'r9'"),
        (eee_row("a", 1, input={"raw": "Another"}), "another input"),
    ],
)
def test_rows_that_do_not_belong_are_refused(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        read(eee_log(tmp_path, [eee_row("a", 1), row]))


def test_splits_are_not_pooled(tmp_path):
    results = [eee_result("em:valid", 0), eee_result("em:test", 1)]
    (run,), _ = read(eee_log(tmp_path, [eee_row("a", 1, "em:test"), eee_row("b", 0, "em:valid")], results))
    assert ([sample.scores for sample in run.samples], run.metrics[0].reported) == (
        [{"eee/accuracy": 1}, {"eee/accuracy": None}],
        1,
    )


@pytest.mark.parametrize("figures", [[0], [1, 0], [0, 0.5]])
def test_placeholders_are_refused(tmp_path, figures):
    results = [eee_result(f"key{number}:mean", figure) for number, figure in enumerate(figures)]
    with pytest.raises(InputError, match=r"placeholders|nothing in it says why"):
        read(eee_log(tmp_path, [eee_row("a", 1, None), eee_row("b", 1, None)], results))


def test_rows_of_a_schema_without_result_ids_are_of_the_result_that_they_give(tmp_path):
    results = [eee_result(None, 1, metric_id="acc_norm"), eee_result(None, 0.5, metric_id="acc")]
    (run,), _ = read(eee_log(tmp_path, [eee_row("a", 1, None), eee_row("b", 0, None)], results))
    assert run.metrics == [LoggedMetric("eee/acc", 0.5, False)]


def test_other_statistics_of_the_same_rows_are_skipped(tmp_path):
    results = [eee_result("s:accuracy", 0.25), eee_result("s:accuracy", 0.5), eee_result("s:std", 0.7, metric_id="std")]
    ids = [result["evaluation_result_id"] for result in results]
    rows = [eee_row(name, score, result_id) for name, score in [("a", 1), ("b", 0)] for result_id in ids]
    (run,), warnings = read(eee_log(tmp_path, rows, results))
    assert (run.metrics, scores(run, "eee/accuracy")) == ([LoggedMetric("eee/accuracy", 0.5, False)], [1, 0])
    assert "0.25 of 's:accuracy'" in warnings


def test_a_direction_that_the_converter_did_not_know(tmp_path):
    unknown = {"additional_details": {"polarity": "unknown"}}
    assert read(eee_log(tmp_path, results=[eee_result(**unknown)]))[0][0].metrics[0].lower_is_better is None
    assert read(eee_log(tmp_path, results=[eee_result(metric_id="mse", **unknown)]))[0][0].metrics[0].lower_is_better
