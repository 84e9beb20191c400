"""The page's numbers are those of the commands."""

import math
from itertools import permutations

import pytest

from evalstore.report.gather import contents


def percent(value):
    return f"{100 * value:.2f}%"


def with_interval(row):
    return f"{percent(row.value)} {100 * row.ci_low:.2f}–{100 * row.ci_high:.2f}"


def section_of(store, dataset):
    return contents.gather(store._database, dataset, [], contents.Disclosure(False)).sections[0]


@pytest.mark.parametrize("dataset", ["demo-qa", "demo-exam", "demo-diagnoses", "demo-matching"])
def test_the_leaderboard_is_that_of_the_command(demo_store, demo_page, dataset):
    rows = demo_store.leaderboard(dataset, significance=True)
    ranges = [f"{row.rank_low}–{row.rank_high}" if row.rank_low < row.rank_high else str(row.rank_low) for row in rows]
    expected = [
        [str(row.rank), row.run, with_interval(row), "", could] for row, could in zip(rows, ranges, strict=True)
    ]
    assert [cells[:5] for cells in demo_page.table(f"Leaderboard of {dataset}@")[1:]] == expected
    assert rows.notes[0] in demo_page.text


def test_the_overview_has_each_models_latest_run(demo_store, demo_page):
    heading, *rows = demo_page.table("Models by datasets")
    column = heading.index("demo-exam Accuracy · v2")
    latest = demo_store.leaderboard("demo-exam", per_model="latest")
    assert {cells[0]: cells[column] for cells in rows} == {row.model: with_interval(row) for row in latest}


def test_the_heat_map_is_the_leaderboard_by_a_tag(demo_store, demo_page):
    heading, *rows = demo_page.table("Accuracy by subject")
    shown = {(cells[0], run): cell for cells in rows for run, cell in zip(heading[2:], cells[2:], strict=True)}
    board = demo_store.leaderboard("demo-exam", by="subject", per_model="best")
    assert shown == {(row.slice, row.run): with_interval(row) for row in board}


def test_the_impact_of_a_truth_change(demo_store, demo_page):
    impact = demo_store.truth_impact("demo-exam", "v1", "v2")
    expected = [[row.run, percent(row.old_value), percent(row.new_value)] for row in impact]
    assert [cells[:3] for cells in demo_page.table("Impact of truth v2")[1:]] == expected
    assert len(demo_page.table("Items that differ in v2")) == 1 + 7


@pytest.mark.parametrize(("dataset", "metric"), [("demo-qa", "f1"), ("demo-exam", "log_loss"), ("demo-matching", "f1")])
def test_pairs_have_the_verdict_of_compare(demo_store, write, dataset, metric):
    (data,) = write(demo_store, dataset, metric=metric).pairs
    for (i, a), (j, b) in permutations(list(enumerate(data["runs"]))[:3], 2):
        compared, shown = demo_store.compare(dataset, a, b, metric=metric), data["comparisons"][f"{i} {j}"]
        p = compared[0].p_value
        assert shown["verdict"] == compared.notes[0]
        assert shown["rows"][0][5] == ("<0.0001" if p < 0.0001 else f"{p:.4f}")
        assert shown["outcome"] == ("unclear" if p >= 0.05 else "better" if j < i else "worse")


@pytest.mark.parametrize(("dataset", "metric", "sign"), [("demo-qa", "f1", 1), ("demo-exam", "brier", -1)])
def test_flipped_items_are_those_of_compare(demo_store, write, dataset, metric, sign):
    (data,) = write(demo_store, dataset, metric=metric).pairs
    flips = demo_store.compare(dataset, data["runs"][1], data["runs"][0], metric=metric, flips=True)
    won = sorted((row for row in flips if sign * (row.b - row.a) > 0), key=lambda row: -abs(row.b - row.a))
    shown = data["comparisons"]["1 0"]["wins"]
    assert shown["total"] == len(won) > 0
    assert [data["cards"][str(place)]["item"] for place in shown["items"]] == [row.item for row in won[:25]]


def test_each_point_of_the_threshold_curve_is_the_f1_at_that_threshold(store):
    truth = [{"id": name, "answers": answers} for name, answers in {"a": ["x y"], "b": [], "c": ["z"], "d": []}.items()]
    given = {"a": ("x", -2.0), "b": ("w", 0.5), "c": ("z", 0.5), "d": ("w", 3.0)}
    rows = [{"id": name, "answer": text, "no_answer_score": score} for name, (text, score) in given.items()]
    store.add_truth("d", truth, task="qa")
    store.ingest("d", rows, model="m")
    (curve,) = section_of(store, "d").thresholds.curves
    assert curve.x == [-2, 0.5, 3]
    assert curve.y == pytest.approx(
        [store.ingest("d", rows, model="n", no_answer_threshold=x)[0].value for x in curve.x]
    )
    assert max(curve.y) == pytest.approx(store.show("d", "m", metric="best_f1")[0].value)


def test_a_thinned_curve_keeps_its_peak(duck):
    duck.add_truth("d", [{"id": i, "answers": ["x"] if i < 334 else []} for i in range(1000)], task="qa")
    duck.ingest("d", [{"id": i, "answer": "x", "no_answer_score": i} for i in range(1000)], model="m")
    (curve,) = section_of(duck, "d").thresholds.curves
    assert len(curve.x) <= 201
    assert max(zip(curve.y, curve.x, strict=True)) == (1, 333)


def test_the_calibration_plot_bins_as_ece_does(store):
    store.add_truth("d", [{"id": i, "options": ["x", "y"], "answer": "A"} for i in range(5)], task="choice")
    gold = [0.62, 0.34, 0.95, 1.0, 0.0]
    store.ingest("d", [{"id": i, "probabilities": [p, 1 - p]} for i, p in enumerate(gold)], model="m")
    (curve,) = section_of(store, "d").calibration.curves
    assert (curve.x, curve.y, curve.weights) == (pytest.approx([0.64, 2.95 / 3]), pytest.approx([0.5, 2 / 3]), [2, 3])
    gaps = math.fsum(n * abs(x - y) for x, y, n in zip(curve.x, curve.y, curve.weights, strict=True))
    assert gaps / 5 == pytest.approx(store.show("d", "m", metric="ece")[0].value)


def test_the_curve_of_a_real_squad_run_peaks_at_best_f1(duck, public_data):
    folder = public_data / "squad20"
    duck.add_truth("squad", folder / "dev-v2.0.json.gz")
    duck.ingest("squad", folder / "runs/xlnet.json.gz", no_answer_scores=folder / "null_odds/xlnet.json.gz")
    (curve,) = section_of(duck, "squad").thresholds.curves
    assert max(curve.y) == pytest.approx(duck.show("squad", "xlnet", metric="best_f1")[0].value)
