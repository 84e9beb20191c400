"""Loads the demo's made-up example files, through the ordinary commands."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from evalstore import Rows, StoreError
from evalstore_cli.commands import runs, truth
from evalstore_cli.invocation import Invocation, Layout

FOLDER = Path(__file__).parent

# Each dataset's ground truth, and the options of `truth add` for it.
_TRUTH: dict[str, tuple[str, dict[str, Any]]] = {
    "qa": ("truth.json", {}),
    "exam": ("truth.csv", {"task": "choice", "tag_column": ["subject"]}),
    "diagnoses": ("truth.jsonl", {"task": "ranking", "primary": "recall@3"}),
    "matching": (
        "truth.csv",
        {"task": "matching", "queries": f"{FOLDER}/matching/queries.csv", "targets": f"{FOLDER}/matching/targets.csv"},
    ),
}
# The exam's labels are fixed between two batches of runs, so that its history holds both versions.
_FIXED_BEFORE = FOLDER / "exam" / "2026-05-18"


class _Quiet(Invocation):
    """Leaves out what each write says, which would bury the demo."""

    def report(self, rows: Rows[Any], layout: Layout[Any]) -> None:
        self.warn(*rows.warnings)


def load(app: Invocation) -> None:
    """Skips whatever the store already has, so that repeating it, even after an interruption, adds nothing twice."""
    with _Quiet(app.db, wait=app.wait) as quiet:
        try:
            present = {row.dataset for row in quiet.store.datasets()}
        except StoreError:
            # There is no store yet. Any other fault stops the first write.
            present = set()
        for name, (file, options) in _TRUTH.items():
            dataset = f"demo-{name}"
            if dataset not in present:
                truth.add(quiet, dataset, [str(FOLDER / name / file)], note="A made-up example", **options)
            _add_runs(quiet, dataset, FOLDER / name)


def _add_runs(app: Invocation, dataset: str, folder: Path) -> None:
    # Runs are counted, because a user may have changed their names and dates.
    stored = len(app.store.runs(dataset)) + len(app.store.runs(dataset, retracted=True))
    expected = 0
    for batch in sorted(folder.glob("????-??-??")):
        if batch == _FIXED_BEFORE and len(app.store.list_truth(dataset)) == 1:
            truth.edit(app, dataset, str(folder / "fixes.csv"), note="Correct seven wrong labels")
        files = sorted(map(str, batch.glob("[!.]*")))
        expected += len(files)
        if stored < expected:
            runs.ingest(app, dataset, files, date=batch.name)
            if batch == _FIXED_BEFORE:
                runs.annotate(app, dataset, "heron", param=["weights=4-bit"])
