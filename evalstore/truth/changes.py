"""`truth add` and `truth edit`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from evalstore import arguments, formats
from evalstore.db import catalog, stored_truth
from evalstore.db.catalog import Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import InputError, counted
from evalstore.formats import Source
from evalstore.records import ReadOptions, Settings, TaskName, Truth
from evalstore.results import Rows
from evalstore.rows import TruthRow, fields_of
from evalstore.scoring.metric_catalog import MetricCatalog
from evalstore.tasks import TASKS
from evalstore.text.normalizers import normalizer
from evalstore.truth.edits import edit_truth
from evalstore.truth.files import read_truth
from evalstore.truth.listings import truth_row
from evalstore.truth.versions import Outcome, VersionWriter, create_dataset


class Change(Struct, frozen=True):
    label: str | None = None
    note: str | None = None
    changed_inputs: str | None = None
    queries: object = None
    targets: object = None

    def checked(self) -> Change:
        if self.label is not None and any(mark in arguments.name("A label", self.label) for mark in "@*,"):
            raise InputError(f"A label cannot hold @, * or a comma, as {self.label!r} does.")
        return Change(
            self.label,
            self.note and arguments.text("The note", self.note),
            arguments.one_of("--changed-inputs", self.changed_inputs, ("keep", "stale")),
            None if self.queries is None else formats.as_source(self.queries),
            None if self.targets is None else formats.as_source(self.targets),
        )

    @property
    def files(self) -> tuple[Source | None, Source | None]:
        return cast("Source | None", self.queries), cast("Source | None", self.targets)


class NamedSettings(Struct, frozen=True):
    """The settings that a command names. It inherits the others."""

    task: str | None = None
    primary: str | None = None
    cluster: str | None = None
    normalizer: str | None = None
    min_grade: float | None = None


def add(
    database: Database, name: str, sources: Sequence[Source], options: ReadOptions, change: Change, named: NamedSettings
) -> Rows[TruthRow]:
    arguments.dataset_name(name)
    change = change.checked()
    task = cast("TaskName | None", arguments.one_of("--task", named.task, list(TASKS)))
    newest, previous = None, None
    if not database.backend.is_vacant():
        with database.read() as session:
            newest, previous = _newest(session, name)
    database.progress("Reading", 0, 1)
    reading = _read(sources, options, change, task, newest, previous)

    def write(session: Session) -> Rows[TruthRow]:
        # Files are read before the lock is taken, and again only if another writer changed what they inherit.
        latest, latest_truth = _newest(session, name)
        truth, used, warnings = reading
        if latest != newest:
            truth, used, warnings = _read(sources, options, change, task, latest, latest_truth)
        warnings = list(warnings)
        dataset = latest.dataset if latest else create_dataset(session, name, truth.task)
        settings = _settings(truth.task, latest.settings if latest else None, named, used)
        settings = replace(settings, primary=_primary(MetricCatalog(session, dataset), settings.primary))
        writer = VersionWriter(session, dataset)
        if change.changed_inputs is None:
            writer.require_most_ids_kept(truth)
        return _write(database, session, writer, truth, settings, change, warnings)

    return database.write_or_create(write)


def edit(database: Database, reference: str, edits: object, options: ReadOptions, change: Change) -> Rows[TruthRow]:
    change, source = change.checked(), formats.as_source(edits)
    if source.path is None and source.data is None:
        with source.open():  # waits for a pipe now, not while holding the lock
            pass
    with database.write() as session:
        base = catalog.find_version(session, reference)
        writer = VersionWriter(session, base.dataset)
        warnings: list[str] = []
        if base != writer.versions[-1]:
            warnings.append(f"The edit starts from {base.label}, so it leaves out the changes made since.")
        queries, targets = change.files
        truth = edit_truth(
            writer.truth_of(base),
            source,
            options,
            warnings.append,
            relevant_grade=max(1, base.settings.min_grade or 1),
            queries=queries,
            targets=targets,
        )
        return _write(database, session, writer, truth, base.settings, change, warnings)


def _newest(session: Session, name: str) -> tuple[Version | None, Truth | None]:
    dataset = catalog.dataset_if_any(session, name)
    if dataset is None:
        return None, None
    version = catalog.versions_of(session, dataset)[-1]
    return version, stored_truth.truth_of(session, version) if dataset.task == "matching" else None


def _read(
    sources: Sequence[Source],
    options: ReadOptions,
    change: Change,
    task: TaskName | None,
    newest: Version | None,
    previous: Truth | None,
) -> tuple[Truth, ReadOptions, list[str]]:
    attempts = [options]
    if newest:
        if task not in (None, newest.dataset.task):
            raise InputError(
                f"{newest.dataset.name} is a {newest.dataset.task} dataset, and cannot become a {task} one."
            )
        task = newest.dataset.task
        # Inherited ways of reading give way where this file does not fit them.
        bases = [newest.settings.index_base, None] if options.index_base is None else [options.index_base]
        columns = [tuple(options.tag_columns)] if options.tag_columns else [newest.settings.tag_columns, ()]
        pairs = dict.fromkeys((base, tags) for tags in columns for base in bases)
        attempts = [replace(options, index_base=base, tag_columns=tags) for base, tags in pairs]
    queries, targets = change.files
    errors = []
    for attempt in attempts:
        warnings: list[str] = []
        try:
            truth = read_truth(
                sources, attempt, warnings.append, task=task, queries=queries, targets=targets, previous=previous
            )
            return truth, attempt, warnings
        except InputError as error:
            errors.append(error)
    raise errors[-1]


def _settings(task: TaskName, inherited: Settings | None, named: NamedSettings, options: ReadOptions) -> Settings:
    for option, value, owner in (("--normalizer", named.normalizer, "qa"), ("--min-grade", named.min_grade, "ranking")):
        if value is not None and task != owner:
            raise InputError(f"{option} is for {owner} datasets, and this is a {task} one.")
    if named.min_grade is not None and not (math.isfinite(named.min_grade) and named.min_grade >= 0):
        raise InputError(
            f"--min-grade must be 0 or more, not {named.min_grade:g}. A negative grade counts as unjudged."
        )
    if named.normalizer is not None:
        normalizer(named.normalizer.lower())
    if inherited is None and task == "scores":
        raise InputError("A scores dataset is created by `evalstore import FILE --dataset NAME`.")
    base = inherited or default_settings(task)
    return Settings(
        named.primary or base.primary,
        named.cluster or base.cluster,
        named.normalizer.lower() if named.normalizer else base.normalizer,
        base.min_grade if named.min_grade is None else float(named.min_grade),
        options.index_base,
        tuple(options.tag_columns),
    )


def default_settings(task: TaskName) -> Settings:
    if task == "qa":
        return Settings(TASKS[task].primary, cluster="context", normalizer="squad")
    return Settings(TASKS[task].primary, min_grade=1.0 if task == "ranking" else None)


def _primary(metric_catalog: MetricCatalog, name: str) -> str:
    metric = metric_catalog.find(name)
    if metric.is_count or metric.is_custom:
        raise InputError(f"{metric.name} cannot be the primary metric: that is a built-in or logged one, and no count.")
    return metric.name


def _write(
    database: Database,
    session: Session,
    writer: VersionWriter,
    truth: Truth,
    settings: Settings,
    change: Change,
    warnings: list[str],
) -> Rows[TruthRow]:
    outcome = writer.write(
        truth,
        settings,
        warnings.append,
        database.progress,
        label=change.label,
        note=change.note,
        changed_inputs=change.changed_inputs,
    )
    version = outcome.version
    warnings += _warn_of_low_grades(truth, settings.min_grade)
    if not outcome.is_new:
        session.discard()
        if change.label not in (None, version.label) or change.note not in (None, version.note):
            warnings.append("The label and the note were not stored, since no version was added.")
    elif outside := sum(run.location is not None for run in catalog.runs_of(session, version.dataset)):
        warnings.append(
            f"{counted(outside, 'run')} with predictions outside the store will be pending on {version.label} until: "
            f"evalstore rescore {version.dataset.name} --engine spark"
        )
    note = _summary(outcome, first=not writer.versions)
    return Rows([truth_row(version)], fields_of(TruthRow), title=version.dataset.name, notes=[note], warnings=warnings)


def _warn_of_low_grades(truth: Truth, min_grade: float | None) -> list[str]:
    """Probabilities given as grades, as differential diagnoses often are, would leave nothing to find."""
    if min_grade is None:
        return []
    grades = {grade for item in truth.items for grade in (item.grades or {}).values()}
    if grades and max(grades) < min_grade:
        return [f"No document is relevant: the highest grade is {max(grades):g}, and --min-grade is {min_grade:g}."]
    if min_grade == 1 and any(0 < grade < 1 for grade in grades):
        return ["Documents with a grade between 0 and 1 are not relevant, unless --min-grade is lowered."]
    return []


def _summary(outcome: Outcome, first: bool) -> str:
    version = outcome.version
    if not outcome.is_new:
        return f"No change: {version.title} already has this content."
    if first:
        return f"Added {version.title}: {counted(version.n, 'item')}, task {version.dataset.task}."
    counts = {"changed": outcome.changed, "added": outcome.added, "removed": outcome.removed}
    changes = ", ".join(f"{number:,} {what}" for what, number in counts.items() if number) or "none changed"
    scored = f" Scored {counted(outcome.runs, 'run')} on it." if outcome.runs else ""
    return f"Added {version.title}: {counted(version.n, 'item')} ({changes}).{scored}"
