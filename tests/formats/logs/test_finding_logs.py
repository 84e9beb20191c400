import gzip
import io
import shutil

import pytest

from evalstore.errors import InputError
from formats.logs.made_logs import (
    STAMP,
    choice_rows,
    eee_log,
    helm_log,
    inspect_log,
    inspect_sample,
    lm_eval_log,
    lm_eval_results,
    read,
    scores,
    write,
    write_lines,
)

SAMPLES = f"samples_quiz_{STAMP}.jsonl"
OTHER_ROWS = choice_rows(logits=(-2.0, -1.0))  # two of three right, where the usual rows have one


def two_tasks(first, second, second_figure=2 / 3):
    results, other = lm_eval_results(first), lm_eval_results(second, {"acc,none": second_figure})
    return results | {key: results[key] | other[key] for key in ("results", "configs")}


def right_answers(runs):
    return {run.dataset: sum(scores(run, "lm_eval/acc")) for run in runs}


def test_a_folder_is_searched_in_order_and_nothing_is_read_twice(tmp_path):
    results = lm_eval_log(tmp_path / "a/deep")
    helm_log(tmp_path / "b")
    inspect = inspect_log(tmp_path / "c/x.json", [inspect_sample(1)])
    eee_log(tmp_path / "d")
    (tmp_path / "latest").symlink_to(tmp_path / "b")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    (tmp_path / "notes.csv").write_text("id,score\na,1\n")
    write(tmp_path / "results.json", {"results": [1, 2]})
    shutil.copytree(tmp_path / "c", tmp_path / ".ipynb_checkpoints")
    runs, warnings = read(tmp_path, results, inspect, tmp_path / "a/../b")
    assert [run.metrics[0].name for run in runs] == ["lm_eval/acc", "helm/exact_match", "inspect/match", "eee/accuracy"]
    assert warnings == ""


def test_a_folder_without_logs_and_a_missing_file_are_errors(tmp_path):
    (tmp_path / "notes.txt").write_text("nothing")
    with pytest.raises(InputError, match="found no log"):
        read(tmp_path)
    with pytest.raises(InputError, match="no such file"):
        read(tmp_path / "absent.json")


def test_a_cut_log_in_a_folder_is_not_passed_over(tmp_path):
    lm_eval_log(tmp_path / "good")
    results = lm_eval_log(tmp_path / "bad")
    results.write_bytes(results.read_bytes()[:80])
    with pytest.raises(InputError, match=r"bad/results.*not valid JSON"):
        read(tmp_path)


def test_a_log_may_come_on_standard_input(tmp_path, monkeypatch):
    log = inspect_log(tmp_path / "x.json", [inspect_sample(1)])
    monkeypatch.setattr("sys.stdin", io.StringIO(log.read_text()))
    assert read("-")[0][0].model == "lab/tiny"


def test_either_file_finds_its_partner_among_several_runs(tmp_path):
    first = lm_eval_log(tmp_path)
    lm_eval_log(tmp_path, OTHER_ROWS, stamp="2025-04-01T10-00-00.5", model_name="later")
    assert [(run.model, sum(scores(run, "lm_eval/acc"))) for run in read(tmp_path)[0]] == [
        ("org/tiny", 1),
        ("later", 2),
    ]
    assert read(first) == read(tmp_path / SAMPLES) == (read(tmp_path)[0][:1], "")


def test_files_named_together_may_be_in_different_folders(tmp_path):
    results = write(tmp_path / "a/results.json", lm_eval_results())
    (run,), warnings = read(write_lines(tmp_path / "b/rows.jsonl", choice_rows()), results)
    assert (run.model, warnings) == ("org/tiny", "")


def test_groups_are_not_tasks(tmp_path):
    results = lm_eval_log(tmp_path, results={"quiz": {"acc,none": 1 / 3}, "all": {}}, group_subtasks={"all": ["quiz"]})
    runs, warnings = read(results)
    assert ([run.dataset for run in runs], warnings) == (["quiz"], "")


def test_a_task_without_samples_is_skipped(tmp_path):
    runs, warnings = read(write(tmp_path / "results.json", lm_eval_results()))
    assert runs == []
    assert "skipped task 'quiz'" in warnings


def test_the_longest_task_name_in_a_file_name_wins(tmp_path):
    write(tmp_path / "results.json", two_tasks("mmlu", "mmlu_pro", 2 / 3))
    write_lines(tmp_path / "my_mmlu_pro_v2.jsonl", OTHER_ROWS)
    write_lines(tmp_path / "my_mmlu_v2.jsonl", choice_rows())
    assert right_answers(read(tmp_path)[0]) == {"mmlu": 1, "mmlu_pro": 2}


def test_files_renamed_beyond_recognition_are_paired_by_their_figures(tmp_path):
    write(tmp_path / "summary.txt", two_tasks("arc", "piqa"))
    write_lines(tmp_path / "1.dat", OTHER_ROWS)
    write_lines(tmp_path / "2.dat", choice_rows())
    assert right_answers(read(tmp_path)[0]) == {"arc": 1, "piqa": 2}


def test_an_unclear_pairing_is_refused(tmp_path):
    write(tmp_path / "results.json", two_tasks("arc", "piqa", 1 / 3))
    write_lines(tmp_path / "1.jsonl", choice_rows())
    with pytest.raises(InputError, match="cannot tell whose samples"):
        read(tmp_path)


def test_samples_of_an_overwritten_results_file_are_not_given_to_another_model(tmp_path):
    write(tmp_path / "results.json", lm_eval_results())
    write(tmp_path / "pretrained__org__big_quiz.jsonl", OTHER_ROWS)
    runs, warnings = read(tmp_path)
    assert runs == []
    assert "org__big_quiz.jsonl: skipped" in warnings
    write(tmp_path / "pretrained__org__tiny_quiz.jsonl", choice_rows())
    assert right_answers(read(tmp_path)[0]) == {"quiz": 1}


def test_edited_model_arguments_do_not_lose_the_samples(tmp_path):
    write(tmp_path / "results.json", lm_eval_results())
    write(tmp_path / "pretrained__org__tiny,token__removed_quiz.jsonl", choice_rows())
    assert right_answers(read(tmp_path)[0]) == {"quiz": 1}


def test_a_gzipped_copy_counts_once_and_a_rival_is_reported(tmp_path):
    lm_eval_log(tmp_path)
    (tmp_path / f"{SAMPLES}.gz").write_bytes(gzip.compress((tmp_path / SAMPLES).read_bytes()))
    assert read(tmp_path)[1] == ""
    write_lines(tmp_path / "samples_quiz_retry.jsonl", OTHER_ROWS)
    runs, warnings = read(tmp_path)
    assert right_answers(runs) == {"quiz": 1}
    assert "samples_quiz_retry.jsonl: skipped" in warnings


def test_samples_alone_are_read_with_a_warning(tmp_path):
    results = lm_eval_log(tmp_path)
    (whole,), _ = read(results)
    results.unlink()
    (run,), warnings = read(tmp_path / SAMPLES)
    assert (run.dataset, run.model, run.items, run.samples) == ("quiz", None, whole.items, whole.samples)
    assert "without its results file" in warnings


def test_samples_inside_the_results_file(tmp_path):
    runs, _ = read(write(tmp_path / "all.json", lm_eval_results(samples={"quiz": choice_rows()})))
    assert right_answers(runs) == {"quiz": 1}


def test_options_that_do_nothing_are_reported(tmp_path):
    (run,), warnings = read(lm_eval_log(tmp_path), tag_columns=["Label", "year"], unscored="skip")
    assert run.items[0].tags == {"subject": "space", "label": "1"}
    assert [line.split()[:2] for line in warnings.splitlines()] == [
        ["--unscored", "applies"],
        ["--tag-column", "year:"],
    ]
