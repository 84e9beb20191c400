"""Finds the runs in Parquet files on Spark, and names their models, by the rules of any ingest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from pyspark.sql import functions as F

from evalstore import arguments
from evalstore.arguments import RunDetails
from evalstore.errors import InputError
from evalstore.formats import Source
from evalstore.formats.shapes import Shape, in_numeric_order, models, named_files
from evalstore.formats.shapes.runs import model_names
from evalstore.spark import locations
from evalstore.spark.files import RunFiles
from evalstore.spark.parts import ReadPlan
from evalstore.spark.scans import ROWS, RunInput, Scan, open_scans
from evalstore.spark.workspace import Workspace


class FoundRun(Struct):
    source: RunFiles
    plan: ReadPlan
    details: RunDetails


def find_models(
    workspace: Workspace, sources: Sequence[RunFiles], plan: ReadPlan, details: RunDetails, shape: Shape
) -> list[FoundRun]:
    """Gives a run for each source and model. A partition's value names its run, and its model unless that is given."""
    by_file = {Source(source.name, _as_file(source)): source for source in sources}
    files = named_files(in_numeric_order(list(by_file)))
    inputs = [RunInput(number, by_file[file.source], plan) for number, file in enumerate(files)]
    holders: dict[str, str] = {}
    for source in sources:
        if (value := source.partition_name) is not None:
            arguments.name(f"{source.name}: the run's name", value)
            if holders.setdefault(value, source.name) != source.name:
                raise InputError(f"{holders[value]} and {source.name} both hold the run {value!r}.")
    parts = dict(part for scan in open_scans(workspace, inputs) for part in _parts(scan))
    found: list[FoundRun] = []
    for file, run in zip(files, inputs, strict=True):
        source, own, name = run.source, parts[run.run_id], details.name
        if (value := source.partition_name) is not None:
            file, name = replace(file, model=value), name or (value if len(own) == 1 else None)
        for model, (values, in_columns) in zip(model_names(file, own, plan.options.read.map, shape), own, strict=True):
            named = replace(details, model=arguments.name("A model's name", model), name=name)
            if not values and in_columns is None:
                found.append(FoundRun(source, plan, named))
                continue
            read = replace(plan.options.read, map=models.filled_map(plan.options.read.map, in_columns or ""))
            own_plan = replace(plan, options=replace(plan.options, read=read), rule=plan.rule | {ROWS: values})
            label = "/".join(filter(None, [*values.values(), in_columns]))
            found.append(FoundRun(replace(source, name=f"{source.name} ({label})"), own_plan, named))
    return found


def _parts(scan: Scan) -> Iterator[tuple[int, list[tuple[dict[str, str], str | None]]]]:
    """Gives, for each source, each of its runs' values in the columns of models, and its match for `{model}`."""
    column_map = scan.plan.options.read.map
    in_columns: list[str | None] = [None]
    if models.has_pattern(column_map):
        in_columns = [*models.matching_models(scan.runs[0].source.name, scan.paths(), column_map)]
    fields = scan.header(models.without_patterns(column_map))
    columns = models.model_columns(fields, column_map)
    keys = scan.frame.select("run_id", *map(scan.text_of, columns)).distinct().collect() if columns else []
    for run in scan.runs:
        own = sorted(tuple(row[1:]) for row in keys if row[0] == run.run_id)
        kept = {columns[at]: at for at in models.varying(own, columns, column_map.get("model"))}
        runs = list(dict.fromkeys(tuple(key[at] for at in kept.values()) for key in own)) or [()]
        if kept and not all(key[0] for key in runs):
            raise InputError(f"{run.source.name}: in some rows the {next(iter(kept))!r} is missing.")
        if kept and not column_map.get("model") and "id" in fields:
            item, rows = scan.text_of(fields.columns["id"]), scan.frame.where(F.col("run_id") == run.run_id)
            counts = rows.agg(F.count_distinct(item, *map(scan.text_of, kept)), F.count_distinct(item)).collect()[0]
            values = list(dict.fromkeys(key[0] for key in runs))
            if not models.are_runs(run.source.name, next(iter(kept)), values, counts[0] > counts[1]):
                kept, runs = {}, [()]
        yield run.run_id, [(dict(zip(kept, key, strict=True)), model) for key in runs for model in in_columns]


def _as_file(source: RunFiles) -> Path:
    """A folder's name has no extension to lose, so that llama-3.1/ is the model llama-3.1."""
    path = Path(locations.path_of(source.name))
    if path.name in ("", ".."):
        path = Path(locations.path_of(source.location))
    return path.parent / f"{path.name.removesuffix('.parquet')}.parquet" if source.files[0].name else path
