"""External runs, whose predictions lie outside the store, and what is recorded so that they are always read alike."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import replace

from evalstore.arguments import RunDetails
from evalstore.db import catalog, schema, stored_truth
from evalstore.db.catalog import Run, Version
from evalstore.db.query import with_ids
from evalstore.db.session import Session
from evalstore.db.stored_truth import rows_of
from evalstore.errors import InputError
from evalstore.formats import Source
from evalstore.records import ReadOptions, Warn
from evalstore.runs.writer import RunWriter, Written
from evalstore.tasks.prediction_files import read_no_answer_scores
from evalstore.tasks.runs import KnownTruth, NoAnswerScores, Rule, RunRows, RunTotals
from evalstore.truth.readings import StoredAnswers


class ScoreFile(Struct, frozen=True):
    """A file of no-answer scores. It has one number for each question, so the driver reads it."""

    path: str
    digest: str
    encoding: str | None

    @classmethod
    def of(cls, source: Source, encoding: str | None) -> ScoreFile:
        if source.path is None:
            raise InputError("With --engine spark, --no-answer-scores must be a file, which a rescore can read again.")
        with source.open() as stream:
            digest = hashlib.sha256(stream.read()).hexdigest()[:32]
        return cls(str(source.path.absolute()), digest, encoding)

    def scores(self, column_map: Mapping[str, str], warn: Warn, name: str | None = None) -> NoAnswerScores:
        source = Source(name or self.path, Path(self.path))
        if ScoreFile.of(source, self.encoding) != self:
            raise InputError(f"{self.path} has changed since it was ingested.")
        return read_no_answer_scores(source, ReadOptions(column_map, encoding=self.encoding), warn)


class Recipe(Struct, frozen=True, omit_defaults=True):
    """How an external run's files are read. It is stored as the run's `read_options`."""

    map: dict[str, str] = {}
    no_answer_scores: ScoreFile | None = None
    # The newest item that the run answers beyond its version. Any later one is a changed input, or follows a purge.
    last_other_item: int = 0

    @classmethod
    def of(cls, run: Run) -> Recipe:
        return msgspec.json.decode(run.read_options or "{}", type=cls)

    def text(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()


def forget_purged_items(session: Session, runs: Iterable[Run]) -> None:
    """A purged item's number may be given again, to an item that these runs never answered."""
    for run in runs:
        if run.location is not None:
            recipe = Recipe.of(run)
            items = schema.items.c
            earlier = with_ids(schema.items, dataset_id=run.dataset_id) & (items.item_id <= recipe.last_other_item)
            (last,) = session.column(sa.select(sa.func.max(items.item_id)).where(earlier))
            catalog.update_run(session, run, read_options=replace(recipe, last_other_item=last or 0).text())


class AnsweredItems:
    """Finds the items that a run's ids stood for when it was ingested, as stored predictions would have them."""

    def __init__(self, session: Session, version: Version) -> None:
        self._session, self._dataset = session, version.dataset
        self._versions = {each.version_id: each for each in catalog.versions_of(session, version.dataset)}
        self._answers = StoredAnswers(session, version.dataset)
        self._item_ids: dict[tuple[int, int], dict[str, int]] = {}

    def of_version(self, version_id: int, last_other_item: int = 0) -> dict[str, int]:
        key = version_id, last_other_item
        if key not in self._item_ids:
            names, item_id = rows_of(schema.items, self._dataset, "name", "item_id"), schema.items.c.item_id
            others = self._session.rows(names.where(item_id <= last_other_item).order_by(item_id))
            members = self._session.rows(stored_truth.named_members(self._versions[version_id]))
            self._item_ids[key] = {row[0]: row[1] for row in (*others, *members)}
        return self._item_ids[key]

    def of(self, run: Run) -> dict[str, int]:
        return self.of_version(run.version_id, Recipe.of(run).last_other_item)

    def truth_of(self, run: Run) -> KnownTruth:
        return self._answers.known_truth(self._versions[run.version_id], run.newest_version_id, lambda: self.of(run))


class ExternalRun(Struct):
    """A run that has been read where it lies, and is yet to be recorded."""

    source: str
    details: RunDetails
    totals: RunTotals
    rule: Rule
    recipe: Recipe
    location: str
    fingerprint: str


class ExternalWriter(RunWriter):
    """Adds runs by their location and fingerprint."""

    def __init__(self, session: Session, version: Version, warnings: list[str]) -> None:
        super().__init__(session, version, warnings)
        self._answered = AnsweredItems(session, version)
        self._ids: Iterable[str] = ()

    def preview(self, read: ExternalRun) -> Run | None:
        """Refuses what `add_external` would, and writes nothing. Gives None for a repeat, which needs no scoring."""
        self._require_usable(read.source, read.totals)
        run = self._new_run(read.details, read.totals, read.rule, self._columns(read, read.recipe))
        if self._repeated(run, read.details, read.totals):
            return None
        self._holder(read.details)
        return run

    def add_external(self, read: ExternalRun) -> Written:
        if purged := self._purged(read.totals):
            RunRows(read.totals).leave_out(purged)
            self._warn_of_purged(read.source, purged)
        self._add_item_ids(others := self._unknown(read.totals))
        recipe = replace(read.recipe, last_other_item=max(map(self.item_ids.__getitem__, others), default=0))
        return self._register(read.source, read.details, read.totals, read.rule, **self._columns(read, recipe))

    def _columns(self, read: ExternalRun, recipe: Recipe) -> dict[str, Any]:
        self._ids = read.totals.ids
        return {"location": read.location, "fingerprint": read.fingerprint, "read_options": recipe.text()}

    def _is_same(self, new: Run, old: Run, details: RunDetails) -> bool:
        """Holds also after a change of labels, but not once an input that the run answers has gone stale."""
        if not super()._is_same(new, old, details):
            return False
        recipes = (replace(Recipe.of(run), last_other_item=0) for run in (new, old))
        then, now = self._answered.of(old), self._answered.of_version(new.version_id)
        return next(recipes) == next(recipes) and all(then.get(name) == now[name] for name in self._ids if name in now)
