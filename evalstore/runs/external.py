"""Runs whose predictions lie outside the store: what is recorded of them, so that they are read alike every time."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from evalstore.arguments import RunDetails
from evalstore.db import stored_truth
from evalstore.db.catalog import Run, Version
from evalstore.db.session import Session
from evalstore.errors import InputError
from evalstore.formats import Source
from evalstore.records import ReadOptions, Warn
from evalstore.runs.writer import RunWriter, Written
from evalstore.tasks.base import RunRows
from evalstore.tasks.qa.predictions import read_no_answer_scores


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

    def scores(self, column_map: Mapping[str, str], warn: Warn) -> dict[str, float | None]:
        source = Source(self.path, Path(self.path))
        if ScoreFile.of(source, self.encoding) != self:
            raise InputError(f"{self.path} has changed since it was ingested.")
        return read_no_answer_scores(source, ReadOptions(column_map, encoding=self.encoding), warn)


class Recipe(Struct, frozen=True, omit_defaults=True):
    """A run's `read_options`."""

    map: dict[str, str] = {}
    no_answer_scores: ScoreFile | None = None
    numbers_as_texts: bool = False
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
            (last,) = session.column(
                "select coalesce(max(item_id), 0) from es_items"
                f" where dataset_id = {run.dataset_id} and item_id <= {recipe.last_other_item}"
            )
            text = replace(recipe, last_other_item=last).text()
            session.execute(f"update es_runs set read_options = :text where run_id = {run.run_id}", text=text)


class AnsweredItems:
    """Finds the items that a run's ids stood for when it was ingested, as stored predictions would have them."""

    def __init__(self, session: Session, version: Version) -> None:
        self._session, self._dataset = session, version.dataset
        self._item_ids: dict[tuple[int, int], dict[str, int]] = {}

    def of_version(self, version_id: int, last_other_item: int = 0) -> dict[str, int]:
        key = version_id, last_other_item
        if key not in self._item_ids:
            items = f"select name, item_id from es_items where dataset_id = {self._dataset.dataset_id}"
            others = self._session.rows(f"{items} and item_id <= {last_other_item} order by item_id")
            members = self._session.rows(
                f"{items} and item_id in (select r.item_id from es_item_truths r join es_version_items m"
                f" on r.item_truth_id = m.item_truth_id where m.version_id = {version_id})"
            )
            self._item_ids[key] = {row[0]: row[1] for row in (*others, *members)}
        return self._item_ids[key]

    def of(self, run: Run) -> dict[str, int]:
        return self.of_version(run.version_id, Recipe.of(run).last_other_item)

    def options_of(self, run: Run) -> dict[str, tuple[str, ...] | None]:
        """The options that the run saw, or else the first that the truth gave afterwards."""
        order = self._session.column(
            "select m.item_truth_id from es_version_items m join es_versions v on m.version_id = v.version_id"
            f" where v.dataset_id = {self._dataset.dataset_id} order by case"
            f" when m.version_id = {run.version_id} then {-run.newest_version_id - 1}"
            f" when m.version_id <= {run.newest_version_id} then -m.version_id else m.version_id end"
        )
        options: dict[int, tuple[str, ...] | None] = {}
        settled = set()
        for stored in map(self._item_truths.__getitem__, order):
            if stored.item_id not in settled:
                options[stored.item_id] = stored.item.options
            # An answer that has been scored keeps its meaning.
            if stored.scored or stored.item.options is not None:
                settled.add(stored.item_id)
        return {name: options[item_id] for name, item_id in self.of(run).items() if item_id in options}

    @cached_property
    def _item_truths(self) -> dict[int, stored_truth.StoredItem]:
        return {stored.item_truth_id: stored for stored in stored_truth.all_item_truths(self._session, self._dataset)}


class OutsideWriter(RunWriter):
    """Adds runs by their location and fingerprint."""

    def __init__(self, session: Session, version: Version, warnings: list[str]) -> None:
        super().__init__(session, version, warnings)
        self._answered = AnsweredItems(session, version)
        self._ids: list[str] = []

    def preview(self, source: str, details: RunDetails, rows: RunRows, recipe: Recipe, **columns: Any) -> Run | None:
        """Refuses what `add_outside` would, and writes nothing. None for a repeat, which needs no scoring."""
        self._unknown(source, rows)
        run = self._new_run(details, rows, {"read_options": recipe.text(), **columns})
        self._ids = list(rows.ids)
        if any(self._is_same(run, other, details) for other in self._candidates(details)):
            return None
        self._holder(details)
        return run

    def add_outside(self, source: str, details: RunDetails, rows: RunRows, recipe: Recipe, **columns: Any) -> Written:
        others = self._unknown(source, rows)
        self._add_item_ids(others)
        recipe = replace(recipe, last_other_item=max(map(self.item_ids.__getitem__, others), default=0))
        self._ids = list(rows.ids)
        return self.add(source, details, rows, read_options=recipe.text(), **columns)

    def _is_same(self, new: Run, old: Run, details: RunDetails) -> bool:
        """Also after a change of labels, but not once an input that the run answers has gone stale."""
        alike = replace(new, version_id=old.version_id, read_options=old.read_options)
        if not super()._is_same(alike, old, details):
            return False
        recipes = (replace(Recipe.of(run), last_other_item=0, numbers_as_texts=False) for run in (new, old))
        then, now = self._answered.of(old), self._answered.of_version(new.version_id)
        return next(recipes) == next(recipes) and all(then.get(name) == now[name] for name in self._ids if name in now)
