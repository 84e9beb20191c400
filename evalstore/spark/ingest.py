"""`ingest --engine spark`: Spark checks and scores the files where they are, and the store takes only the scores."""

from __future__ import annotations

import os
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
from evalstore.runs.writer import outcome
from evalstore.spark import files, locations
from evalstore.spark.item_scores import Spool
from evalstore.spark.jobs import Plan, TruthSeen
from evalstore.spark.models import find_models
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
            found = find_models(workspace, sources, how, details, shape)
            ingest.check_options(task, len(found), options, details, no_answer_scores, threshold)
            inputs = [RunInput(number, run.source, run.plan) for number, run in enumerate(found)]
            reading = RunReader(workspace, inputs, version.n)
            reading.read()
            read = []
            for number, run in enumerate(found):
                warnings += reading.warnings[number]
                source, totals, rule = run.source, reading.findings[number].totals, reading.rules[number]
                if not options.map.keys() & {"id", "query_id"}:
                    how.known.require_same_numbering(source.name, totals.ids)
                own = replace(recipe, map=dict(run.plan.options.read.map))
                where = locations.without_secrets(source.location), reading.fingerprints[number].value
                read.append(
                    ExternalRun(source.name, replace(run.details, files=[source.name]), totals, rule, own, *where)
                )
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
            if not any(each.changes_store for each in written):
                session.discard()
            rows = outcome(session, version, written, warnings + seen.warnings(session))
    ingest.note_origins(rows, [run.source for run in read])
    return rows


def _paths(given: object) -> list[str]:
    listed: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not listed or not all(isinstance(path, str | os.PathLike) and path not in ("", "-") for path in listed):
        raise InputError(
            "--engine spark takes the paths or URLs of Parquet files or folders, which a rescore can read again. "
            "Write a data frame out first."
        )
    return [arguments.text("A path", os.fsdecode(path)) for path in listed]
