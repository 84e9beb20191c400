from datetime import UTC, datetime

import pytest

from evalstore.errors import InputError
from evalstore.records import Item, LoggedMetric
from formats.logs.made_logs import helm_entry, helm_log, helm_stat, helm_state, read, scores, write


def test_a_run(tmp_path):
    (run,), warnings = read(helm_log(tmp_path) / "stats.json")
    assert (run.dataset, run.has_logits, run.model, warnings) == ("quiz:topic=art", False, "lab/tiny", "")
    assert (run.date, run.params["max_tokens"]) == (datetime(2025, 3, 1, 10, tzinfo=UTC), "1")
    options, tags = ("red", "sky blue"), {"split": "test"}
    assert run.items[0] == Item("id1", "Colour id1?", options=options, target="sky blue", tags=tags)
    assert run.metrics == [LoggedMetric("helm/exact_match", 0.5), LoggedMetric("helm/f1_score")]
    assert scores(run, "helm/exact_match") == [1, 0]


@pytest.mark.parametrize(
    ("name", "dataset"),
    [
        ("quiz:model=a_b,stop=hash,global_prefix=nlg", "quiz"),
        ("quiz:model_deployment=c,x=1,model=a_b,y=2", "quiz:x=1_y=2"),
    ],
)
def test_the_dataset_is_not_named_after_the_model(tmp_path, name, dataset):
    assert read(helm_log(tmp_path, name=name))[0][0].dataset == dataset


@pytest.mark.parametrize(
    ("name", "named", "dataset", "kept"),
    [("quiz", None, "quiz", "id2"), ("quiz", "valid", "quiz:split=valid", "id1"), ("boolq", None, "boolq", "id1")],
)
def test_a_run_is_one_split(tmp_path, name, named, dataset, kept):
    states = [helm_state("id1", "valid"), helm_state("id2")]
    stats = [helm_stat("exact_match", 0), helm_stat("exact_match", 1, "valid")]
    helm_log(tmp_path, states, [helm_entry("id1", 1, "valid"), helm_entry("id2", 0)], stats, name=name)
    (run,), warnings = read(tmp_path, split=named)
    assert (run.dataset, [item.id for item in run.items], warnings) == (dataset, [kept], "")
    assert scores(run, "helm/exact_match") == [run.metrics[0].reported] == [kept == "id1"]
    assert "--split" in run.notes[0]


@pytest.mark.parametrize(
    ("name", "first", "is_known"),
    [
        ("narrative_qa", "f1_score", True),
        ("natural_qa:mode=closedbook", "f1_score", True),
        ("own", "exact_match", False),
    ],
)
def test_the_scenario_chooses_the_main_metric(tmp_path, name, first, is_known):
    (run,), _ = read(helm_log(tmp_path, name=name))
    assert (run.metrics[0].name, run.names_primary) == (f"helm/{first}", is_known)


def test_directions_and_metrics_of_some_instances(tmp_path):
    entries = [helm_entry("id1", 1), helm_entry("id2", 0)]
    entries[0]["stats"] += [helm_stat("error_rate", 0.5), helm_stat("edit_similarity", 0.5)]
    (run,), warnings = read(helm_log(tmp_path, entries=entries))
    assert [metric.name for metric in run.metrics if metric.lower_is_better] == ["helm/error_rate"]
    assert (run.samples[1].scores["helm/error_rate"], warnings) == (None, "")
    entries[0]["stats"].append(helm_stat("longest_common_prefix_length", 3))
    assert sum(bool(metric.lower_is_better) for metric in read(helm_log(tmp_path, entries=entries))[0][0].metrics) == 3


def test_a_figure_weighted_by_the_number_of_values_is_explained(tmp_path):
    entries = [{"instance_id": "id1", "stats": [helm_stat("f1_score", 1) | {"count": 3}]}]
    entries += [{"instance_id": "id2", "stats": [helm_stat("f1_score", 0)]}]
    (run,), _ = read(helm_log(tmp_path, entries=entries, stats=[helm_stat("f1_score", 0.75)]))
    assert "all the values" in run.metrics[0].why_it_may_differ
    with pytest.raises(InputError, match=r"helm/f1_score 0\.5, but the log reports 0\.8"):
        read(helm_log(tmp_path, entries=entries, stats=[helm_stat("f1_score", 0.8)]))


def test_a_suite_that_was_summarized(tmp_path):
    expected = read(helm_log(tmp_path / "quiz").parent)
    write(tmp_path / "quiz/display_predictions.json", [{"instance_id": "id1", "predicted_text": "B", "stats": {}}])
    write(tmp_path / "run_specs.json", [{"name": name, "adapter_spec": {}} for name in "ab"])
    assert read(tmp_path) == expected


def test_perturbations_are_left_out(tmp_path):
    typos = {"perturbation": {"name": "typos"}}
    states = [helm_state("id1"), helm_state("id1", input={"text": "Colur?"}, **typos)]
    entries = [helm_entry("id1", 1), helm_entry("id1", 0, **typos)]
    stats = [helm_stat("exact_match", 1), helm_stat("exact_match", 0, **typos)]
    (run,), warnings = read(helm_log(tmp_path, states, entries, stats))
    assert (scores(run, "helm/exact_match"), run.metrics[0].reported) == ([1], 1)
    assert "left out 1 result" in warnings


def test_train_trials_are_samples(tmp_path):
    states = [helm_state("id1"), helm_state("id1", text=" A", trial=1)]
    (run,), warnings = read(helm_log(tmp_path, states, [helm_entry("id1", 0, trial=1), helm_entry("id1", 1)]))
    assert [(s.sample, s.prediction, s.scores["helm/exact_match"]) for s in run.samples] == [(1, " B", 1), (2, " A", 0)]
    assert "2 train trials" in warnings


def test_entries_of_several_metric_classes_are_joined(tmp_path):
    toxicity = {"instance_id": "id1", "stats": [helm_stat("toxic_frac", 0.25)]}
    (run,), warnings = read(helm_log(tmp_path, entries=[helm_entry("id1", 1), toxicity]))
    assert run.samples[0].scores == {"helm/f1_score": 0.5, "helm/exact_match": 1, "helm/toxic_frac": 0.25}
    assert run.metrics[-1].lower_is_better
    assert "declares 2 samples, but the log holds only 1" in warnings


def test_a_failed_request_is_errored(tmp_path):
    (run,), _ = read(helm_log(tmp_path, [helm_state("id1") | {"result": {"success": False}}, helm_state("id2")]))
    assert (run.samples[0].errored, run.samples[0].scores) == (True, {})


def test_a_request_for_each_option_makes_a_choice_run(tmp_path):
    def echo(index, mode, tokens):
        completion = {"tokens": [{"text": text, "logprob": logprob} for text, logprob in tokens.items()]}
        return helm_state("id1") | {
            "reference_index": index,
            "request_mode": mode,
            "result": {"completions": [completion]},
        }

    states = [
        echo(0, "original", {"Colour?": -9, " red": -3}),
        echo(1, "original", {"Colour?": -9, " sky": -1, " bl": -0.5, "ue": -0.25}),
        echo(0, "calibration", {"Answer:": -9, " red": -7}),
    ]
    (run,), _ = read(helm_log(tmp_path, states, [helm_entry("id1", 1)], method="multiple_choice_separate_calibrated"))
    assert (run.has_logits, run.items[0].choice, run.samples[0].logits) == (True, 1, [-3, -1.75])


def test_instances_stand_in_for_the_scenario_state(tmp_path):
    (whole,), _ = read(helm_log(tmp_path))
    (tmp_path / "scenario_state.json").unlink()
    (bare,), warnings = read(tmp_path)
    assert bare.items[0] == Item("id1", tags={"split": "test"})
    assert "without scenario_state.json" in warnings
    write(tmp_path / "instances.json", [helm_state(name)["instance"] for name in ("id1", "id2")])
    assert read(tmp_path)[0][0].items == whole.items


def test_missing_parts(tmp_path):
    (helm_log(tmp_path) / "per_instance_stats.json").unlink()
    runs, warnings = read(tmp_path)
    assert runs == []
    assert "skipped task 'quiz:topic=art'" in warnings
    (tmp_path / "run_spec.json").unlink()
    with pytest.raises(InputError, match=r"run_spec\.json"):
        read(tmp_path)
