"""Holds a store's figures to the oracles'."""

from pytest import approx

from oracles import TASKS


def close(expected):
    return approx(expected, abs=1e-9)


def every_metric(task, cutoffs=(1, 2, 4, 1000)):
    patterns = [name.partition("^" if "^" in name else "@") for name in TASKS[task].METRICS]
    names = [f"{stem}{at}{cutoff}" for stem, at, _ in patterns for cutoff in (cutoffs if at else [""])]
    return [name.replace("CLASS", "B") for name in names]


def assert_agrees(row, expected, *about):
    """`row` is of any report; the fields that it lacks are not compared."""
    fields = row.keys() if isinstance(row, dict) else row.__struct_fields__
    assert row["value"] == close(expected.value), (*about, row)
    for field in ("n", "sum", "answered"):
        if field in fields and getattr(expected, field) is not None:
            assert row[field] == close(getattr(expected, field)), (*about, field, row)


def assert_fields(row, expected):
    assert {field: row[field] for field in expected} == close(expected)


def assert_board_agrees(store, dataset, task, truth, runs, metrics=None, **settings):
    """`runs` holds each visible run's predictions by its name."""
    metrics = metrics or every_metric(task, (1, 3))
    rows = store.leaderboard(dataset, metric=metrics)
    assert sorted((row.run, row.metric) for row in rows) == sorted((run, name) for run in runs for name in metrics)
    for row in rows:
        assert_agrees(row, TASKS[task].expect(row.metric, truth, runs[row.run], **settings), dataset)
