"""What every report starts from: one truth version, its runs and its metrics."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from evalstore.db import catalog
from evalstore.db.catalog import Run, Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import counted, some
from evalstore.rows import MetricRow
from evalstore.scoring import summaries
from evalstore.scoring.metric_catalog import MetricCatalog
from evalstore.scoring.slicing import WHOLE, Slicing, require_tags
from evalstore.scoring.summaries import Score, Scores, ScoreSource
from evalstore.tasks import TASKS
from evalstore.tasks.metric import Metric


class Selection:
    """One version of a dataset, as a report sees it. It gathers the report's warnings."""

    def __init__(self, session: Session, version: Version, slicing: Slicing = WHOLE) -> None:
        self.session, self.version, self.slicing = session, version, slicing
        self.runs = catalog.runs_of(session, version.dataset)
        self.metric_catalog = MetricCatalog(session, version.dataset)
        self.source = ScoreSource(session, version)
        self.warnings: list[str] = []
        self.described: dict[str, MetricRow] = {}

    @property
    def title(self) -> str:
        return self.version.title + self.slicing.describe()

    def run(self, name: str) -> Run:
        """Finds a run by its name, or a model's latest."""
        return catalog.find_run(self.runs, name)

    def metrics(self, wanted: Sequence[object]) -> list[Metric]:
        """Finds the wanted metrics, or else the version's primary one."""
        return self.metric_catalog.chosen(wanted, self.version)

    def shown_candidates(self, metric: Metric) -> int:
        """Says how many of a prediction's candidates to show beside its score on the metric."""
        return TASKS[self.version.dataset.task].shown_candidates(metric)

    def scores(self, runs: Sequence[Run], metrics: Sequence[Metric], *, explain: bool = True) -> Scores:
        """Gives the runs' scores on each slice. With `explain`, a warning says why any value is undefined."""
        scores = summaries.scores(self.source, runs, metrics, self.slicing)
        for metric in metrics:
            found = [(run, of_slice[run.run_id, metric.metric_id]) for of_slice in scores.values() for run in runs]
            self.described[metric.name] = describe(self.version.dataset.task, metric, (s.value for _, s in found))
            self._warn_of_undefined(metric, found, explain or metric.origin == "logged")
        if not self.version.n:
            self.warnings.append(f"Every item of {self.version.title} is unlabelled, so nothing can be scored yet.")
        return scores

    def warn_of_coverage(self, scored: Iterable[tuple[Run, Score]]) -> None:
        """Warns of the runs that have missing or invalid predictions."""
        short = {run.name: None for run, score in scored if score.value is not None and (score.answered or 0) < score.n}
        if short:
            effect = "the empty answer" if TASKS[self.version.dataset.task].absent_is_empty else "0"
            self.warnings.append(
                f"Not every run covers every item: {some(short)} {'has' if len(short) == 1 else 'have'} missing or "
                f"invalid predictions, which count as {effect}."
            )

    def _warn_of_undefined(self, metric: Metric, found: Sequence[tuple[Run, Score]], explain: bool) -> None:
        if metric.is_custom and (external := {run.name: None for run, _ in found if run.location is not None}):
            self.warnings.append(external_runs_warning(metric, list(external)))
            found = [(run, score) for run, score in found if run.location is None]
        if pending := {run.name: run for run, score in found if score.pending}:
            how = "--metric MODULE:FUNCTION" if metric.origin == "python" else f"--metric {metric.name}"
            how += " --engine spark" * any(run.location is not None for run in pending.values())
            self.warnings.append(
                f"{metric.name} is pending for {counted(len(pending), 'run')} ({some(pending, 3)}). "
                f"Run: evalstore rescore {self.version.title} {how}"
            )
        undefined = {run.name: None for run, score in found if score.value is None and score.n and not score.pending}
        if undefined and explain:
            self.warnings.append(
                f"{metric.name} is undefined on {self.version.label} for {some(undefined, 3)}: {metric.why_undefined}."
            )


def external_runs_warning(metric: Metric, runs: Sequence[str]) -> str:
    """Says why a user's metric has no value for external runs."""
    return (
        f"{metric.name} has no value for {some(runs, 3)}: your own metrics read predictions from the store, "
        "and those of a run ingested with --engine spark lie outside it."
    )


@contextmanager
def open_selection(database: Database, dataset: str, slicing: Slicing = WHOLE) -> Iterator[Selection]:
    """Opens a version for reading, given as `NAME` or `NAME@LABEL`."""
    with database.read() as session:
        version = catalog.find_version(session, dataset)
        require_tags(session, version, slicing)
        yield Selection(session, version, slicing)


def describe(task: str, metric: Metric, values: Iterable[float | None] = (), sql: str | None = None) -> MetricRow:
    """Makes a metric's public row. The values decide the unit of a metric that declares none."""
    known = [value for value in values if value is not None] or [0]
    is_fraction = metric.bounds(min(known), max(known)) == (0, 1)
    return MetricRow(
        task=task,
        metric=metric.name,
        description=metric.description,
        label=metric.label,
        unit=metric.unit or ("fraction" if is_fraction else "number"),
        lower_is_better=metric.lower_is_better,
        revision=metric.revision,
        sql=sql,
    )


def ranks(sort_keys: Sequence[float | None]) -> list[int | None]:
    """Ranks the keys from the highest, with ties as 1, 1, 3. An undefined value has no rank."""
    first: dict[float, int] = {}
    for place, key in enumerate(sorted((key for key in sort_keys if key is not None), reverse=True), 1):
        first.setdefault(key, place)
    return [None if key is None else first[key] for key in sort_keys]
