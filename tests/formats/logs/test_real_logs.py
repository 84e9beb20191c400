"""Logs that the harnesses themselves wrote. They are not part of the repository."""

from collections import defaultdict
from statistics import fmean

import pytest

from formats.logs.made_logs import read

HARNESSES = ("eee", "helm", "inspect", "lm_eval")


@pytest.fixture(scope="module")
def runs_and_warnings(public_data):
    return read(*(public_data / "logs" / harness for harness in HARNESSES))


@pytest.fixture
def runs(runs_and_warnings):
    return runs_and_warnings[0]


def mean(run, metric, split=None):
    kept = {item.id for item in run.items if split in (None, item.tags.get("split"))}
    by_item = defaultdict(list)
    for sample in run.samples:
        if sample.id in kept:
            by_item[sample.id].append(sample.scores.get(metric, 0))
    return fmean(map(fmean, by_item.values()))


def test_every_mean_is_the_reported_figure_or_has_a_cause(runs):
    assert len(runs) == 21
    differing = {
        (run.dataset, metric.why_it_may_differ is not None)
        for run in runs
        for metric in run.metrics
        if mean(run, metric.name) != pytest.approx(metric.reported)
    }
    assert differing == {
        ("medqa_errors", True),
        ("demo-source.demo_bench", True),  # the schema's example has one row, which its figure is not taken from
    }


def test_items_agree_across_models_and_harness_versions(runs):
    seen = defaultdict(list)
    for run in runs:
        for item in run.items:
            seen[run.dataset, item.id].append((run.has_logits, item))
    repeated = [copies for copies in seen.values() if len(copies) > 1]
    assert len(repeated) == 100 + 40 + 20 + 3 + 2
    assert all(copy == copies[0] for copies in repeated for copy in copies)


def test_logits_and_options_reproduce_acc_and_acc_norm(runs):
    checked = 0
    for run in (run for run in runs if run.has_logits and run.model != "all-nan"):
        for item, sample in zip(run.items, run.samples, strict=True):
            normed = [logit / len(option) for logit, option in zip(sample.logits, item.options, strict=True)]
            assert (sample.logits.index(max(sample.logits)) == item.choice) == sample.scores["lm_eval/acc"]
            assert (normed.index(max(normed)) == item.choice) == sample.scores["lm_eval/acc_norm"]
            checked += 1
    assert checked == 2 * 100 + 3 * 40


def test_helm_reports_its_test_split(public_data):
    (run,), _ = read(public_data / "logs/helm/mmlu_philosophy_gpt2")
    assert mean(run, "helm/exact_match", "test") == pytest.approx(1 / 9) == run.metrics[0].reported
    assert all("match" in metric.name for metric in run.metrics)


def test_inspect_counts_errored_samples(public_data):
    (run,), _ = read(public_data / "logs/inspect/medqa-errors.eval")
    assert (mean(run, "inspect/choice"), run.metrics[0].reported) == (pytest.approx(7 / 12), 0.7)


def test_the_only_warnings_are_for_missing_samples_and_nan(runs_and_warnings):
    empty, undefined, trimmed, skipped = runs_and_warnings[1].splitlines()
    assert "skipped task 'testtaskname'" in empty
    assert "NaN log-likelihoods for 100 items" in undefined
    assert "'math_perturbed_full' declares 5000 samples, but the log holds only 10" in trimmed
    assert "skipped task 'math_rephrased_full'" in skipped
