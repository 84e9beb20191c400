"""Datasets made straight from item scores."""

import pytest

import evalstore


@pytest.fixture
def quick_store(db):
    """For many small calls, for each of which a DuckDB file would be opened anew."""
    with evalstore.open(":memory:" if db.endswith(".duckdb") else db) as opened:
        yield opened


@pytest.fixture
def scored(store):
    """Makes a dataset from each model's item scores, on the metric `value`, and from each item's tags."""

    def make(dataset, runs, *, cluster=None, **tags):
        for model, values in runs.items():
            rows = [
                {"id": str(place), "value": float(value), **{name: str(of[place]) for name, of in tags.items()}}
                for place, value in enumerate(values)
            ]
            store.import_logs(rows, dataset=dataset, model=model, tag_column=list(tags))
        if cluster:
            store.add_truth(dataset, store.export_truth(dataset), cluster=cluster)

    return make
