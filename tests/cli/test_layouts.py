"""What each command's table says."""

import re

import pytest
from rich.cells import cell_len

READS = [
    "datasets",
    "runs demo-exam",
    "metrics",
    "truth list demo-exam",
    "truth groups demo-matching",
    "truth diff demo-exam v1 v2",
    "truth impact demo-exam v1 v2",
    "truth suspects demo-exam@v1",
    "show demo-qa heron",
    "show demo-exam heron --by subject",
    "items demo-diagnoses heron --wrong",
    "leaderboard demo-qa --metric f1 --metric em --metric accuracy@4 --significance",
    "leaderboard demo-exam --by subject",
    "history demo-exam --as-scored",
    "history demo-qa --metric f1 --metric em --by title",
    "compare demo-exam magpie heron --by subject",
    "compare demo-qa magpie heron --flips",
    "gate demo-exam heron:3",
    "sql 'select * from leaderboard'",
]


@pytest.mark.parametrize("line", READS)
def test_tables_fit_80_columns_and_markdown_is_rectangular(demo, line):
    table = demo(line).out.splitlines()
    assert any("─" in row for row in table)
    assert max(map(cell_len, table)) <= 80
    markdown = [row for row in demo(f"{line} --format markdown").out.splitlines() if row.startswith("|")]
    assert len(markdown) > 2
    assert len({len(re.findall(r"(?<!\\)\|", row)) for row in markdown}) == 1


def line_with(word, table):
    return next(line for line in table.splitlines() if word in line)


def test_a_leaderboard_has_its_metrics_side_by_side(demo):
    command = "leaderboard demo-qa --metric f1 --metric em --limit 1"
    f1, em = demo.rows(command)
    table = demo(command).out
    interval = f"{f1['ci_low'] * 100:.2f}–{f1['ci_high'] * 100:.2f}"
    assert line_with(f1["run"], table).split()[:5] == [
        "1",
        f1["run"],
        f"{f1['value']:.2%}",
        interval,
        f"{em['value']:.2%}",
    ]
    assert table.count("v1") == 1
    assert "answered" not in table


def test_a_leaderboard_shows_who_left_items_unanswered(demo):
    demo("ingest demo-exam - --model shy", stdin="id,answer\nq001,C\nq002,D\nq003,A\n")
    table = demo("leaderboard demo-exam").out
    assert "answered" in line_with("rank", table)
    assert "3" in line_with("shy:1", table).split()


def test_slices_are_sections_with_their_sizes(demo):
    assert "\nanatomy (40 items)\n" in demo("leaderboard demo-exam --by subject").out


def test_show_counts_right_answers(demo):
    [row] = demo.rows("show demo-qa heron --metric em_text_answer")
    table = demo("show demo-qa heron").out
    assert f"{row['sum']:.0f} of {row['n']}" in line_with("EM Text Answer", table)
    assert " of " not in line_with("F1 Score", table)
    assert "reported" not in table
    assert "threshold" in demo("show demo-qa heron --metric best_f1").out


def test_a_loss_is_no_percentage(demo):
    [row] = demo.rows("show demo-exam heron --metric log_loss")
    assert f"{row['value']:.4f}" in demo("show demo-exam heron --metric log_loss").out.split()


def test_history_draws_each_run_at_its_height(demo):
    values = [row["value"] for row in demo.rows("history demo-exam --model heron")]
    chart = [line for line in demo("history demo-exam --model heron").out.splitlines() if re.search("[│┤]", line)]
    marks = sorted((found.start(), -row) for row, line in enumerate(chart) for found in re.finditer("●", line))
    assert len(marks) == len(values)
    assert sorted(range(4), key=lambda run: marks[run][1]) == sorted(range(4), key=values.__getitem__)
    assert chart[0].startswith(f"{max(values):.2%}")


def test_runs_name_shared_parameters_once(demo):
    for run, rate in (("r", 1), ("s", 2)):
        demo(f"import - --dataset d --model m --run {run} --param seed=7 --param rate={rate}", stdin="id,judge\n1,1\n")
    table = demo("runs d").out
    assert table.count("seed=7") == 1
    assert line_with("rate=2", table).split()[:2] == ["s", "m"]


def test_a_gate_in_markdown_opens_with_its_verdict(demo):
    comment = demo("gate demo-exam heron:4 --format markdown", 1).out
    assert comment.startswith("### ❌ Gate failed\n")
    assert all(word in comment for word in ("demo-exam", "v2", "heron:3", "heron:4", "| accuracy | fail |"))


def test_colour_is_only_for_a_terminal_that_wants_it(demo, monkeypatch):
    assert "\x1b" not in demo("datasets", terminal=True).out
    monkeypatch.delenv("NO_COLOR")
    assert "\x1b" not in demo("datasets").out
    assert "\x1b[1m" in demo("datasets", terminal=True).out
