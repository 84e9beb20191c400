"""`rescore --engine spark`: as any rescore, and it also scores the runs whose predictions lie outside the store."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore.db import catalog
from evalstore.db.catalog import Run, Version
from evalstore.db.database import Database
from evalstore.db.session import Session
from evalstore.errors import InputError
from evalstore.formats.limits import MAX_PROBLEMS
from evalstore.records import ReadOptions
from evalstore.results import Rows
from evalstore.rows import DatasetRow
from evalstore.runs import asked_items
from evalstore.runs.external import AnsweredItems, Recipe
from evalstore.scoring import stored
from evalstore.scoring.metric_catalog import MetricCatalog
from evalstore.scoring.selection import external_runs_warning, open_selection
from evalstore.spark import files
from evalstore.spark.item_scores import Spool
from evalstore.spark.jobs import Plan, TruthSeen
from evalstore.spark.parts import ReadPlan
from evalstore.spark.reading import RunReader
from evalstore.spark.scans import RunInput
from evalstore.spark.session import open_workspace
from evalstore.spark.workspace import Workspace
from evalstore.tasks import TASKS
from evalstore.tasks.runs import RunOptions
from evalstore.truth.readings import readings_of, rule_of
from evalstore.upkeep import rescore


def rescore_on_spark(
    database: Database, reference: str, wanted: Sequence[object], rebuild: bool, spark: object, master: str | None
) -> Rows[DatasetRow]:
    with open_selection(database, reference) as selection:
        version, dataset = selection.version, selection.version.dataset
        # A retracted run is left pending, since its files may well have been replaced.
        runs = [run for run in selection.runs if run.location is not None]
        metrics = selection.metrics(wanted) if wanted else []
        if runs and (own := next((metric for metric in metrics if metric.is_custom), None)):
            advice = "Without --engine spark it is stored for the other runs."
            raise InputError(f"{external_runs_warning(own, [run.name for run in runs])} {advice}")
        seen = TruthSeen(selection.session, version)
        versions = seen.versions if rebuild else [version, seen.versions[-1]]
        plan = Plan(selection.session, versions, runs, wanted, afresh=rebuild)
        answered = AnsweredItems(selection.session, version)
        item_ids = {run.run_id: answered.of(run) for run in plan.runs_to_read}
        read_plans = _read_plans(versions, plan.runs_to_read, answered)
    warnings: list[str] = []
    asked: dict[int, list[int]] = {}

    with Spool() as spool:
        if plan.runs_to_read:
            database.progress("Reading on Spark", 0, 1)
            with open_workspace(spark, master) as workspace:
                sources, reading = _read(workspace, plan.runs_to_read, read_plans, version.n)
                plan.score(workspace, reading, item_ids, spool, database.progress)
                files.require_unmoved(workspace.spark, sources)
                for run_id, known in item_ids.items():
                    asked[run_id] = [known[name] for name in reading.findings[run_id].totals.ids if name in known]

        def store(session: Session) -> None:
            seen.require_unchanged(session)
            # A run that was purged meanwhile is left out, even if another has taken its id.
            now = {(run.run_id, run.ingested): run for run in catalog.runs_of(session, dataset, with_retracted=True)}
            left = {run.run_id: now[run.run_id, run.ingested] for run in runs if (run.run_id, run.ingested) in now}
            # Only an external run's files can mend or complete the record of what it was asked.
            for run_id in asked.keys() & left.keys():
                asked_items.record(session, left[run_id], asked[run_id])
            if rebuild:
                stored.forget(session, list(left.values()), MetricCatalog(session, dataset).current())
            plan.store(session, spool, left, database.progress)
            warnings.extend(seen.warnings(session) if left else ())

        rows = rescore.rescore(database, version.title, wanted, rebuild, store)
    rows.warnings = (*rows.warnings, *warnings)
    return rows


def _read_plans(versions: Sequence[Version], runs: Sequence[Run], answered: AnsweredItems) -> dict[int, ReadPlan]:
    """Plans how to read each run, by its id. Runs that are read alike get the same plan, and so one scan."""
    task, readings = TASKS[versions[0].dataset.task], readings_of(versions)
    shared: dict[object, ReadPlan] = {}
    plans = {}
    for run in runs:
        key = run.read_options, run.rule, run.version_id, run.newest_version_id
        if key not in shared:
            recipe = Recipe.of(run)
            scores = recipe.no_answer_scores.scores(recipe.map, lambda _: None) if recipe.no_answer_scores else None
            read = ReadOptions(recipe.map, order=rule_of(run).get("order"))
            options, truth = RunOptions(read, None, scores), answered.truth_of(run).detach()
            shared[key] = ReadPlan(task, options, truth, readings, rule_of(run), surveys=run.rule is None)
        plans[run.run_id] = shared[key]
    return plans


def _read(
    workspace: Workspace, runs: Sequence[Run], plans: dict[int, ReadPlan], items: int
) -> tuple[list[files.RunFiles], RunReader]:
    places = {run.run_id: run.location or "" for run in runs}
    listed = files.list_files(workspace.spark, sorted(set(places.values())))
    _refuse([run for run in runs if not listed[places[run.run_id]]], "is gone")
    sources = {run_id: files.RunFiles(place, place, listed[place]) for run_id, place in places.items()}
    reading = RunReader(
        workspace, [RunInput(run_id, source, plans[run_id]) for run_id, source in sources.items()], items
    )
    changed = [run for run in runs if reading.fingerprints[run.run_id].value != run.fingerprint]
    _refuse(changed, "has changed since it was ingested")
    reading.read({run.run_id: run.prediction_count for run in runs})
    return list(sources.values()), reading


def _refuse(runs: Sequence[Run], cause: str) -> None:
    if runs:
        lines = [f"{run.location}, which held the run {run.name}, {cause}." for run in runs[:MAX_PROBLEMS]]
        more = [f"So with {len(runs) - len(lines):,} more."] if len(runs) > len(lines) else []
        advice = "Nothing was scored. Restore the files, or `evalstore retract` the run and ingest what is there now."
        raise InputError("\n".join([*lines, *more, advice]))
