"""`ingest --engine spark`: Spark checks and scores the files where they are, and the store takes only the scores."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from evalstore import arguments, formats
from evalstore.arguments import RunDetails
from evalstore.db import catalog
from evalstore.db.catalog import Run
from evalstore.db.database import Database
from evalstore.errors import InputError
from evalstore.formats.rows import format_name
from evalstore.formats.shapes import Shape
from evalstore.records import ReadOptions
from evalstore.results import Rows
from evalstore.rows import IngestRow
from evalstore.runs import ingest
from evalstore.runs.external import ExternalRun, ExternalWriter, Recipe, ScoreFile
from evalstore.runs.writer import default_model, outcome
from evalstore.spark import files, locations
from evalstore.spark.item_scores import Spool
from evalstore.spark.jobs import Plan, TruthSeen
from evalstore.spark.parts import ReadPlan
from evalstore.spark.reading import RunReader
from evalstore.spark.scans import RunInput
from evalstore.spark.session import open_workspace
from evalstore.tasks import TASKS
from evalstore.tasks.runs import RunOptions
from evalstore.truth.readings import readings_of


def ingest_on_spark(
    database: Database,
    reference: str,
    given: object,
    options: ReadOptions,
    details: RunDetails,
    no_answer_scores: object,
    threshold: float | None,
    shape: Shape,
    spark: object,
    master: str | None,
) -> Rows[IngestRow]:
    paths = _paths(given)
    if shape.join or shape.repeats or shape.by_row:
        raise InputError(
            "--join, --repeats and --by-row need rows in an order, which Spark does not keep. "
            "Put a run's shards in one folder, and give its rows ids."
        )
    warnings: list[str] = []
    with database.read() as session:
        version = catalog.find_version(session, reference)
        task = TASKS[version.dataset.task]
        ingest.check_options(task, len(paths), options, details, no_answer_scores, threshold)
        seen = TruthSeen(session, version)
        versions = [version, seen.versions[-1]]
        truth = ExternalWriter(session, version, []).truth.detach()
    if format_name(options) not in (None, "parquet"):
        raise InputError(f"--engine spark reads only Parquet, not --from {options.format}.")
    recipe, run_options = Recipe(dict(options.map)), RunOptions(options, threshold)
    if no_answer_scores is not None:
        score_file = ScoreFile.of(scores := formats.as_source(no_answer_scores), options.encoding)
        recipe = replace(recipe, no_answer_scores=score_file)
        run_options = RunOptions(options, threshold, score_file.scores(options.map, warnings.append, scores.name))
    how = ReadPlan(task, run_options, truth, readings_of(versions), run_options.rule)

    with Spool() as spool:
        database.progress("Reading on Spark", 0, 1)
        with open_workspace(spark, master) as workspace:
            sources = files.find_runs(workspace.spark, paths)
            ingest.check_options(task, len(sources), options, details, no_answer_scores, threshold)
            named = _named(sources, details)
            reading = RunReader(workspace, [RunInput(*each, how) for each in enumerate(sources)], version.n)
            reading.read()
            read = []
            for number, source in enumerate(sources):
                warnings += reading.warnings[number]
                totals, rule = reading.findings[number].totals, reading.rules[number]
                where = locations.without_secrets(source.location), reading.fingerprints[number].value
                read.append(ExternalRun(source.name, named[number], totals, rule, recipe, *where))
            with database.read() as session:
                seen.require_unchanged(session)
                writer = ExternalWriter(session, version, [])
                previews = [writer.preview(run) for run in read]
                new = [replace(run, run_id=number) for number, run in enumerate(previews) if run]
                plan = Plan(session, versions, new, afresh=True)
                item_ids = writer.all_item_ids()
            plan.score(workspace, reading, {run.run_id: item_ids for run in new}, spool, database.progress)
            files.require_unmoved(workspace.spark, sources)

        with database.write() as session:
            seen.require_unchanged(session)
            writer = ExternalWriter(session, version, warnings)
            written = [writer.add_external(run) for run in read]
            writer.save()
            stored_as: dict[int, Run] = {number: each.run for number, each in enumerate(written) if each.is_new}
            if any(previews[number] is None for number in stored_as):
                raise InputError(
                    f"The runs of {version.dataset.name} changed while Spark worked. Run the command again."
                )
            plan.store(session, spool, stored_as, database.progress)
            if not stored_as:
                session.discard()
            return outcome(session, version, written, warnings + seen.warnings(session))


def _paths(given: object) -> list[str]:
    listed: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not listed or not all(isinstance(path, str | os.PathLike) and path not in ("", "-") for path in listed):
        raise InputError(
            "--engine spark takes the paths or URLs of Parquet files or folders, which a rescore can read again. "
            "Write a data frame out first."
        )
    return [arguments.text("A path", os.fsdecode(path)) for path in listed]


def _named(sources: Sequence[files.RunFiles], details: RunDetails) -> list[RunDetails]:
    """A partition's value names its run, and its model too unless that is given."""
    named = []
    holders: dict[str, str] = {}
    for source in sources:
        value = source.partition_name
        if value is None:
            model = details.model or default_model(_as_file(source), source.name)
            named.append(replace(details, model=arguments.name("A model's name", model)))
            continue
        value = arguments.name(f"{source.name}: the run's name", value)
        if holders.setdefault(value, source.name) != source.name:
            raise InputError(f"{holders[value]} and {source.name} both hold the run {value!r}.")
        named.append(replace(details, model=details.model or value, name=details.name or value))
    return named


def _as_file(source: files.RunFiles) -> Path:
    """A folder's name has no extension to lose, so that llama-3.1/ is the model llama-3.1."""
    path = Path(locations.path_of(source.name))
    if path.name in ("", ".."):
        path = Path(locations.path_of(source.location))
    return path.parent / f"{path.name.removesuffix('.parquet')}.parquet" if source.files[0].name else path
