"""Writes runs: names them, recognises a repeated ingest, and scores them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from evalstore import numbers
from evalstore.arguments import RunDetails
from evalstore.db import catalog, stored_truth
from evalstore.db.catalog import Run, Version
from evalstore.db.query import Query
from evalstore.db.schema import metadata
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.errors import InputError, counted, some
from evalstore.results import Rows
from evalstore.rows import IngestRow, fields_of
from evalstore.scoring import stored
from evalstore.scoring.selection import Selection
from evalstore.tasks import TASKS
from evalstore.tasks.base import RunRows
from evalstore.truth.normalized_answers import normalizers_of, store_normalized

_GENERIC_NAMES = {"predictions", "preds", "output", "results"}


class Written(Struct):
    run: Run
    is_new: bool
    missing: int
    unknown: int
    invalid: int
    tied: int


def default_model(path: Path | None, source_name: str, fallback: str | None = None) -> str:
    """The file's name without `.gz` and one further extension, or its folder's where that name says nothing."""
    if path is not None:
        stem = Path(path.name[:-3] if path.name.lower().endswith(".gz") else path.name).stem
        if stem.lower() not in _GENERIC_NAMES:
            return stem
        if path.parent.name not in ("", ".."):
            return path.parent.name
    if fallback is None:
        raise InputError(f"{source_name}: nothing says which model this is. Give --model (in Python, model=).")
    return fallback


class RunWriter:
    """Adds runs that answer one version's inputs."""

    def __init__(self, session: Session, version: Version, warnings: list[str]) -> None:
        self._session, self.version, self._warnings = session, version, warnings
        dataset = version.dataset
        self.versions = catalog.versions_of(session, dataset)
        self._runs = catalog.runs_of(session, dataset, with_retracted=True)
        self._params = catalog.params_of(session, dataset)
        self._next_run_id = session.next_id("es_runs", "run_id")
        counters = session.rows(f"select model, runs from es_run_counters where dataset_id = {dataset.dataset_id}")
        self._counters: dict[str, int] = {model: runs for model, runs in counters}  # noqa: C416
        self._unsaved: dict[str, list[dict[str, Any]]] = defaultdict(list)
        members = session.rows(
            "select i.name, i.item_id, r.scored, r.item_truth_id from es_version_items m"
            " join es_item_truths r on m.item_truth_id = r.item_truth_id join es_items i on r.item_id = i.item_id"
            f" where m.version_id = {version.version_id} and r.dataset_id = {dataset.dataset_id}"
            f" and i.dataset_id = {dataset.dataset_id} order by m.place"
        )
        self.item_ids: dict[str, int] = {row[0]: row[1] for row in members}
        self._known = frozenset(self.item_ids)
        self._scored = frozenset(row[0] for row in members if row[2])
        self._has_other_ids = False
        self.copies = self._copies(members) if dataset.task == "matching" else {}

    def add(
        self,
        source: str,
        details: RunDetails,
        rows: RunRows,
        load_more: Callable[[int], None] | None = None,
        **columns: Any,
    ) -> Written:
        """Call `save` or `score` after the last.

        `load_more` is given the run's id, for predictions that are not in `rows`. `columns` are the run's own.
        """
        unknown = self._unknown(source, rows)
        self._add_item_ids(unknown)
        run = self._new_run(details, rows, columns)
        self._load(run, rows, load_more)
        repeated = next((other for other in self._candidates(details) if self._is_same(run, other, details)), None)
        if repeated:
            self._unload(run)
            self._warn_of_ignored_details(repeated, details)
        else:
            run = self._store(run, details)
        missing = self._missing(rows.ids, has_all=len(rows.ids) - len(unknown) == len(self._known))
        self._warn_of_counts(source, missing, unknown, rows)
        return Written(repeated or run, not repeated, len(missing), len(unknown), rows.invalid, rows.tied)

    def save(self) -> None:
        """Writes the rows that describe the added runs, together: a statement for each would cost more than a run."""
        dataset_id = self.version.dataset.dataset_id
        if models := sorted({run["model"] for run in self._unsaved["es_runs"]}):
            query = Query()
            of_models = f"dataset_id = {dataset_id} and model in ({', '.join(map(query.bind, models))})"
            self._session.execute(f"delete from es_run_counters where {of_models}", **query.params)
            counters = {"model": models, "runs": [self._counters[model] for model in models]}
            self._session.load("es_run_counters", {"dataset_id": dataset_id, **counters})
        for table in ("es_runs", "es_run_params", "es_run_tags"):
            self._session.insert(table, self._unsaved.pop(table, []))

    def score(self, written: Sequence[Written], progress: stored.Progress) -> None:
        self.save()
        runs = [each.run for each in written if each.is_new]
        store_normalized(self._session, [run for run in runs if run.location is None], normalizers_of(self.versions))
        for version in dict.fromkeys((self.versions[-1], self.version)):
            stored.store_defaults(self._session, version, runs, progress)

    def _copies(self, members: Sequence[Any]) -> dict[str, list[str]]:
        names, scored = {row[1]: row[0] for row in members}, {row[3]: row[0] for row in members}
        copies: dict[str, list[str]] = {}
        select = (
            f"select item_truth_id, item_id from es_match_copies where dataset_id = {self.version.dataset.dataset_id}"
        )
        for item_truth_id, item_id in self._session.rows(select):
            if item_truth_id in scored:
                copies.setdefault(scored[item_truth_id], []).append(names[item_id])
        return copies

    def _unknown(self, source: str, rows: RunRows) -> list[str]:
        unknown = [] if self._known.issuperset(rows.ids) else [name for name in rows.ids if name not in self._known]
        if len(unknown) == len(rows.ids):
            raise InputError(
                f"{source}: none of its ids ({some(rows.ids, 3)}) is in {self.version.title} "
                f"({some(self.item_ids, 3)}). Is it for another dataset, or does it need --map id=COLUMN?"
            )
        return unknown

    def _add_item_ids(self, unknown: list[str]) -> None:
        if unknown and not self._has_other_ids:
            others = stored_truth.newest_item_ids(self._session, self.version.dataset)
            self.item_ids |= {name: item_id for name, item_id in others.items() if name not in self.item_ids}
            self._has_other_ids = True
        fresh = [name for name in unknown if name not in self.item_ids]
        self.item_ids |= stored_truth.add_items(self._session, self.version.dataset, fresh)

    def _missing(self, ids: Collection[str], has_all: bool) -> list[str]:
        absent = self._scored.difference(ids) if not has_all else frozenset()
        if absent and self.copies:
            given = set(ids)
            absent = frozenset(query for query in absent if given.isdisjoint(self.copies[query]))
        return [name for name in self.item_ids if name in absent] if absent else []

    def _new_run(self, details: RunDetails, rows: RunRows, columns: dict[str, Any]) -> Run:
        now, self._next_run_id = catalog.now(), self._next_run_id + 1
        return Run(
            run_id=self._next_run_id - 1,
            dataset_id=self.version.dataset.dataset_id,
            name="",
            model=details.model or "",
            run_date=details.date or now,
            ingested=now,
            retracted=False,
            version_id=self.version.version_id,
            newest_version_id=self.versions[-1].version_id,
            prediction_count=rows.count,
            most_samples=rows.most_samples,
            most_candidates=rows.most_candidates,
            has_logits=rows.has_logits,
            no_answer_threshold=rows.no_answer_threshold,
            **dict.fromkeys(("index_base", "location", "fingerprint", "read_options")) | columns,
        )

    def _load(self, run: Run, rows: RunRows, load_more: Callable[[int], None] | None) -> None:
        for table, columns in rows.tables.items():
            item_ids = list(map(self.item_ids.__getitem__, columns["id"]))
            others = {name: values for name, values in columns.items() if name != "id"}
            self._session.load(table, {"run_id": run.run_id, **others, "item_id": item_ids})
        if load_more:
            load_more(run.run_id)

    def _unload(self, run: Run) -> None:
        for table in TASKS[self.version.dataset.task].prediction_tables:
            self._session.execute(f"delete from {table} where run_id = {run.run_id}")

    def _candidates(self, details: RunDetails) -> list[Run]:
        """The runs that this ingest may be a repeat of."""
        runs = [run for run in self._runs if run.model == details.model and not run.retracted]
        if details.name is not None:
            return [run for run in runs if run.name == details.name]
        if details.date is not None:
            return [run for run in runs if run.run_date == details.date]
        return sorted(runs, key=lambda run: (run.run_date, run.run_id))[-1:]

    def _is_same(self, new: Run, old: Run, details: RunDetails) -> bool:
        traits = ("prediction_count", "no_answer_threshold", "index_base", "location", "fingerprint", "read_options")
        if self._params.get(old.run_id, {}) != details.params or any(
            getattr(new, t) != getattr(old, t) for t in traits
        ):
            return False
        if new.location is not None:
            # Nothing of the files is here to compare, and stale inputs would go unseen.
            return new.version_id == old.version_id
        for table in TASKS[self.version.dataset.task].prediction_tables:
            columns = ", ".join(column.name for column in metadata.tables[table].columns if column.name != "run_id")
            if self._session.rows(
                f"select 1 from {table} where {among('run_id', (old.run_id, new.run_id))} group by {columns}"
                " having min(run_id) = max(run_id) limit 1"
            ):
                return False
        return True

    def _holder(self, details: RunDetails) -> Run | None:
        """The run that must give up its name."""
        holder = next((other for other in self._runs if other.name == details.name), None)
        if holder and not holder.retracted and not details.replace:
            raise InputError(
                f"The run {holder.name!r} already exists, with another model, predictions or parameters. "
                "Give --replace to retract it and store this one in its place, or choose another --run."
            )
        if details.replace and details.name is None:
            raise InputError("--replace needs --run, to name the run that is replaced.")
        return holder

    def _store(self, run: Run, details: RunDetails) -> Run:
        session, holder = self._session, self._holder(details)
        taken = {other.name for other in self._runs}
        if holder:
            self.save()
            aside = next(name for number in count(1) if (name := f"{holder.name}~{number}") not in taken)
            session.execute(
                f"update es_runs set name = :name, retracted = true where run_id = {holder.run_id}", name=aside
            )
            self._runs[self._runs.index(holder)] = replace(holder, name=aside, retracted=True)
            self._warnings.append(f"The earlier run {holder.name!r} is retracted, and kept as {aside!r}.")
        numbers = count(self._counters.get(run.model, 0) + 1)
        number = self._counters[run.model] = next(n for n in numbers if details.name or f"{run.model}:{n}" not in taken)
        run = replace(run, name=details.name or f"{run.model}:{number}")
        self._unsaved["es_runs"].append(asdict(run))
        self._unsaved["es_run_params"] += [
            {"run_id": run.run_id, "name": name, "value": value} for name, value in details.params.items()
        ]
        self._unsaved["es_run_tags"] += [{"run_id": run.run_id, "tag": tag} for tag in details.tags]
        self._runs.append(run)
        self._params[run.run_id] = details.params
        return run

    def _warn_of_ignored_details(self, run: Run, details: RunDetails) -> None:
        self.save()
        tags = self._session.column(f"select tag from es_run_tags where run_id = {run.run_id}")
        if details.date not in (None, run.run_date) or not set(tags).issuperset(details.tags):
            self._warnings.append(f"{run.name} keeps its date and tags. `evalstore annotate` changes them.")

    def _warn_of_counts(self, source: str, missing: list[str], unknown: list[str], rows: RunRows) -> None:
        effect = "empty answers" if self.copies else "0"
        found = [
            missing and f"{len(missing):,} missing, scored as {effect} ({some(missing, 3)})",
            unknown and f"{len(unknown):,} unknown, kept in case a later version adds them ({some(unknown, 3)})",
            rows.invalid and f"{rows.invalid:,} invalid, scored as 0",
            rows.tied and f"{rows.tied:,} tied for the highest logit, where the first option wins",
        ]
        if any(found):
            self._warnings.append(f"{source}: predictions: {'; '.join(str(part) for part in found if part)}.")


def outcome(session: Session, version: Version, written: Sequence[Written], warnings: list[str]) -> Rows[IngestRow]:
    """What was stored, with each run's primary score."""
    selection = Selection(session, version)
    (metric,) = selection.metrics([])
    scores = selection.scores([each.run for each in written], [metric])[None]
    rows, notes = [], []
    for each in written:
        run, score = each.run, scores[each.run.run_id, metric.metric_id]
        counts = (each.missing, each.unknown, each.invalid, each.tied)
        rows.append(
            IngestRow(
                version.dataset.name,
                run.name,
                run.model,
                version.label,
                each.is_new,
                metric.name,
                score.value,
                score.n,
                *counts,
            )
        )
        absent = "pending" if score.pending else "undefined"
        value = absent if score.value is None else numbers.value(score.value, selection.described[metric.name].unit)
        what = f"Stored {run.name}" if each.is_new else f"No change, already stored as {run.name}"
        notes.append(f"{what}: {metric.name} {value} on {counted(score.n, 'item')} of {version.title}.")
    return Rows(
        rows, fields_of(IngestRow), notes=notes, warnings=[*warnings, *selection.warnings], metrics=selection.described
    )
