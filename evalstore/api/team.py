"""Methods that make a store a team's record: its log, undoing, merging and recording."""

from __future__ import annotations

import os
from collections.abc import Mapping
from inspect import signature
from typing import TYPE_CHECKING, Any

from evalstore.api.base import Location, Names, StoreBase, When
from evalstore.api.runs import RunMethods
from evalstore.results import Rows
from evalstore.rows import EventRow, MergeRow, RunRow, TruthRow

if TYPE_CHECKING:
    from evalstore.runs.recorder import Recorder


class TeamMethods(RunMethods):
    def log(self, dataset: str | None = None) -> Rows[EventRow]:
        """Lists the changes to the store, or to one dataset, oldest first."""
        from evalstore.upkeep import log

        return log.listing(self._database, dataset)

    def revert_truth(
        self, dataset: str, version: str, *, label: str | None = None, note: str | None = None
    ) -> Rows[TruthRow]:
        """Makes a new version without one version's changes. Refuses if a later one changed the same item."""
        from evalstore.truth import changes, replay

        return replay.revert(self._database, dataset, version, changes.Change(label, note))

    def apply_truth(
        self,
        dataset: str,
        version: str,
        *,
        conflicts: str | None = None,
        label: str | None = None,
        note: str | None = None,
    ) -> Rows[TruthRow]:
        """Makes a new version with the edits of one that `merge` kept beside the newest.

        `conflicts` is "ours" or "theirs": which stands where both changed an item.
        """
        from evalstore import arguments
        from evalstore.truth import changes, replay

        conflicts = arguments.one_of("--conflicts", conflicts, ("ours", "theirs"))
        return replay.apply(self._database, dataset, version, changes.Change(label, note), conflicts)

    def rename_model(self, model: str, new: str) -> Rows[RunRow]:
        """Renames a model in every dataset, and in the names of runs that were made from it."""
        from evalstore.runs import amendments

        return amendments.rename_model(self._database, model, new)

    def merge(self, source: Location | StoreBase, *, dataset: Names = (), dry_run: bool = False) -> Rows[MergeRow]:
        """Takes in the versions, runs and log of another store or an export: all of it or nothing.

        What is here already is not added again. `dry_run` gives the same rows and messages, and changes nothing.
        """
        from evalstore import arguments
        from evalstore.upkeep import merge

        other = source._database if isinstance(source, StoreBase) else self._database.another(os.fspath(source))
        return merge.merge(self._database, other, arguments.dataset_names(dataset), dry_run)

    def record(
        self,
        dataset: str,
        *,
        model: str,
        run: str | None = None,
        date: When | None = None,
        params: Mapping[str, object] | None = None,
        tags: Names = (),
        samples: int = 1,
        **options: Any,
    ) -> Recorder:
        """Starts a run that a loop fills, or resumes the unfinished one that the same call started.

        Its `with` block ingests the run once every item has its answers. `options` are those of `ingest`.
        """
        from evalstore import arguments
        from evalstore.runs.recorder import Recorder

        signature(self.ingest).bind(dataset, None, **options)
        arguments.positive("samples", samples)
        details = arguments.run_details(arguments.name("A model's name", model), run, date, params, tags)
        return Recorder(self._database, dataset, details, samples, options, self.ingest)
