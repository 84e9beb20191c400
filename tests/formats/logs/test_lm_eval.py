import math
from datetime import UTC, datetime

import pytest

from evalstore.errors import InputError
from evalstore.records import Item, LoggedMetric
from formats.logs.made_logs import (
    DOCS,
    choice_row,
    choice_rows,
    generated_row,
    lm_eval_log,
    lm_eval_results,
    read,
    scores,
    write,
)

GENERATED = {"output_type": "generate_until", "doc_to_target": "{{answer}}"}
TWO_FILTERS = {
    "figures": {"exact_match,loose": 1.0, "exact_match,strict": 1 / 3},
    "config": GENERATED | {"filter_list": [{"name": "strict"}, {"name": "loose"}]},
}
STRICT = [generated_row(0, "1", 1.0), generated_row(1, "[invalid]", 0.0), generated_row(2, "[invalid]", 0.0)]
LOOSE = [generated_row(doc_id, str(doc_id + 1), 1.0) for doc_id in range(3)]


def run_of(folder, rows=None, **results):
    (run,), warnings = read(lm_eval_log(folder, rows, **results))
    return run, warnings


def test_log_likelihoods_make_a_choice_run(tmp_path):
    run, warnings = run_of(tmp_path)
    assert (run.dataset, run.has_logits, run.model, warnings) == ("quiz", True, "org/tiny", "")
    assert run.date == datetime(2025, 3, 1, 10, tzinfo=UTC)
    assert run.items[0] == Item("0", "Largest planet?", None, ("Mars", "Jupiter"), choice=1, tags={"subject": "space"})
    assert run.samples[0].logits == [-1, -2]
    assert scores(run, "lm_eval/acc") == [0, 1, 0]
    assert run.metrics == [LoggedMetric("lm_eval/acc", 1 / 3, built_in="accuracy")]


def test_items_do_not_depend_on_version_prompt_or_chat_template(tmp_path):
    write(tmp_path / "old/pretrained__org__tiny_quiz.jsonl", choice_rows())
    (old,), _ = read(write(tmp_path / "old/results.json", lm_eval_results()))
    chat, _ = run_of(tmp_path / "chat", choice_rows(prompt="<user>Five examples. Q:", delimiter=""), chat_template="x")
    assert old.items == chat.items
    assert old.samples == chat.samples


def test_a_corrected_label_leaves_the_input_and_other_data_changes_it(tmp_path):
    def item(name, **change):
        doc = DOCS[0] | {"right": 1, "passage": "Space is big."} | change
        return run_of(tmp_path / name, [choice_row(0, doc)], config={"doc_to_target": "{{right}}"})[0].items[0]

    first, relabelled = item("a"), item("b", label=0, right=0)
    assert (relabelled.question, relabelled.choice) == (first.question, 0)
    assert item("c", passage="Space is small.").question != first.question


def test_a_target_may_be_an_option_that_looks_like_an_index(tmp_path):
    doc = {"question": "2 - 1?", "choices": ["1", "0"], "label": 0}
    by_text, _ = run_of(tmp_path / "a", [choice_row(0, doc, target="1")], config={"doc_to_target": "def f(doc): ..."})
    by_index, _ = run_of(tmp_path / "b", [choice_row(0, doc | {"label": 1})])
    assert (by_text.items[0].choice, by_index.items[0].choice) == (0, 1)


def test_a_hidden_label_is_unlabelled(tmp_path):
    run, _ = run_of(tmp_path, [choice_row(0, DOCS[0] | {"label": -1}), *choice_rows()[1:]])
    assert [item.choice for item in run.items] == [None, 0, 1]
    assert "1 item" in run.metrics[0].why_it_may_differ


def test_nan_logits_are_passed_on(tmp_path):
    run, _ = run_of(tmp_path, choice_rows(logits=(math.nan, -math.inf)))
    assert math.isnan(run.samples[0].logits[0])
    assert run.samples[0].logits[1] == -math.inf


def test_mutual_information_requests_are_not_options(tmp_path):
    row = choice_row(0, DOCS[0]) | {"acc_mutual_info": 1.0}
    row["arguments"] += [["", " Mars"], ["", " Jupiter"]]
    row["filtered_resps"] += [[-9.0, False], [-8.0, False]]
    run, _ = run_of(tmp_path, [row], count=1)
    assert (run.items[0].options, run.samples[0].logits) == (("Mars", "Jupiter"), [-1, -2])


@pytest.mark.parametrize(
    ("change", "config"),
    [
        ({"target": [0, 1]}, {}),
        ({"arguments": [["The trophy", " is big."], ["The case", " is big."]], "target": "is big."}, {}),
        ({"target": 0, "acc": 0.62}, {"process_results": "def process_results_mc2(doc, results): ..."}),
    ],
    ids=["several golds", "options are contexts", "own scoring"],
)
def test_tasks_without_one_gold_option_are_scores(tmp_path, change, config):
    run, _ = run_of(tmp_path, [choice_row(0, DOCS[0]) | change], config=config, count=1)
    assert (run.has_logits, run.items[0].choice, run.samples[0].logits) == (False, None, None)


def test_an_unreadable_log_likelihood_is_refused(tmp_path):
    rows = choice_rows()
    rows[1]["filtered_resps"][0][0] = "oops"
    with pytest.raises(InputError, match=r"samples_quiz.*line 2: expected one log-likelihood"):
        run_of(tmp_path, rows)


@pytest.mark.parametrize(
    "rows",
    [
        STRICT + LOOSE,
        [*STRICT[::2], *LOOSE[::2], STRICT[1], LOOSE[1]],
        [row | {"filter": "loose"} for row in LOOSE] + [row | {"filter": "strict"} for row in STRICT],
    ],
    ids=["unnamed", "unnamed from two processes", "named"],
)
def test_filters_follow_the_filter_list(tmp_path, rows):
    run, warnings = run_of(tmp_path, rows, **TWO_FILTERS)
    assert [(metric.name, metric.reported) for metric in run.metrics] == [
        ("lm_eval/exact_match,strict", 1 / 3),
        ("lm_eval/exact_match,loose", 1),
    ]
    assert {sample.id: tuple(sample.scores.values()) for sample in run.samples} == {
        "0": (1, 1),
        "1": (0, 1),
        "2": (0, 1),
    }
    assert (run.has_logits, run.items[0].target, warnings) == (False, "1", "")


def test_unnamed_filters_in_a_file_cut_at_its_end(tmp_path):
    run, warnings = run_of(tmp_path, STRICT[:2], **TWO_FILTERS)
    assert [metric.name for metric in run.metrics] == ["lm_eval/exact_match,strict"]
    assert "declares 3 samples, but the log holds only 2" in warnings
    assert "skipped filter 'loose'" in warnings


def test_unnamed_filters_in_a_file_cut_at_its_start(tmp_path):
    run, _ = run_of(tmp_path / "a", STRICT[2:] + LOOSE, **TWO_FILTERS)
    assert scores(run, "lm_eval/exact_match,loose") == [1, 1, 1]
    run, _ = run_of(tmp_path / "b", LOOSE, **TWO_FILTERS)
    assert [metric.name for metric in run.metrics] == ["lm_eval/exact_match,loose"]
    with pytest.raises(InputError, match="could belong to any of 'strict', 'loose'"):
        run_of(tmp_path / "c", LOOSE[1:], **TWO_FILTERS)


def test_a_repeated_document_must_be_identical(tmp_path):
    assert len(run_of(tmp_path / "a", choice_rows() * 2)[0].samples) == 3
    with pytest.raises(InputError, match="line 4: doc_id 0 is repeated"):
        run_of(tmp_path / "b", choice_rows() + choice_rows(logits=(-3.0, -2.0)))


def test_only_means_are_metrics(tmp_path):
    extra = {"perplexity": -3.0, "bleu": ["a", "b"], "rouge": 0.25, "worst": 0.5, "loss": 2.0}
    listed = [
        {"metric": "loss", "aggregation": "mean", "higher_is_better": False},
        {"metric": "rouge", "aggregation": "def rouge_agg(items): ..."},
        {"metric": "worst", "aggregation": "def smallest(items): ..."},
    ]
    run, warnings = run_of(
        tmp_path,
        [row | extra for row in LOOSE],
        figures={"exact_match,none": 1, "rouge,none": 0.25, "worst,none": 0.1, "perplexity,none": 20.1},
        config=GENERATED | {"metric_list": listed},
    )
    assert [(metric.name, metric.lower_is_better) for metric in run.metrics] == [
        ("lm_eval/loss", True),
        ("lm_eval/rouge", None),
        ("lm_eval/exact_match", None),
    ]
    assert "'lm_eval/worst', 'lm_eval/perplexity', 'lm_eval/bleu'" in warnings


def test_a_missing_score_is_counted_in_a_warning(tmp_path):
    run, warnings = run_of(tmp_path, [*LOOSE[:2], generated_row(2, "3", math.nan)], config=GENERATED)
    assert scores(run, "lm_eval/exact_match") == [1, 1, None]
    assert "no usable lm_eval/exact_match score for 1 sample" in warnings


def test_text_is_made_storable_and_the_dataset_name_valid(tmp_path):
    run, _ = run_of(tmp_path, [choice_row(0, DOCS[0] | {"question": "a\0b\ud800"})], task="pass@1,x", count=1)
    assert (run.dataset, run.items[0].question) == ("pass_1_x", "a\ufffdb\ufffd")


def test_documents_that_a_metric_leaves_out(tmp_path):
    rows = [LOOSE[0] | {"hard": 1.0, "long": 0.5}, LOOSE[1] | {"hard": math.nan}]
    listed = [{"metric": "hard", "aggregation": "nanmean"}, {"metric": "long", "aggregation": "mean"}]
    figures = {"hard,none": 1, "long,none": 0.5}
    run, warnings = run_of(tmp_path, rows, figures=figures, config=GENERATED | {"metric_list": listed}, count=2)
    assert (run.samples[1].scores, warnings) == (
        {"lm_eval/hard": None, "lm_eval/long": None, "lm_eval/exact_match": 1},
        "",
    )


def test_a_figure_must_be_that_of_the_samples(tmp_path):
    assert "rounded" in run_of(tmp_path, figures={"acc,none": 0.3333})[0].metrics[0].why_it_may_differ
    with pytest.raises(InputError, match=r"lm_eval/acc 0\.333333, but the log reports 0\.34"):
        run_of(tmp_path, figures={"acc,none": 0.34})


def test_map_names_a_field_of_the_document(tmp_path):
    rows = [choice_row(n, doc | {"meta": {"key": f"k{n}"}}) for n, doc in enumerate(DOCS)]
    (run,), _ = read(lm_eval_log(tmp_path, rows), map={"id": "meta.key"})
    assert [item.id for item in run.items] == [sample.id for sample in run.samples] == ["k0", "k1", "k2"]
    for field, cause in [("subject", "several items have the id 'space'"), ("uid", "--map id=uid: Unknown field")]:
        with pytest.raises(InputError, match=cause):
            read(tmp_path, map={"id": field})
