"""The method that stores other tools' logs and scores."""

from __future__ import annotations

from collections.abc import Mapping

from evalstore.api.base import Data, Names, StoreBase, When
from evalstore.results import Rows
from evalstore.rows import IngestRow


class ImportMethods(StoreBase):
    def import_logs(
        self,
        logs: Data,
        *,
        dataset: str | None = None,
        model: str | None = None,
        run: str | None = None,
        date: When | None = None,
        params: Mapping[str, object] | None = None,
        tags: Names = (),
        replace: bool = False,
        tag_column: Names = (),
        map: Mapping[str, str] | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
    ) -> Rows[IngestRow]:
        """Stores harness logs (files or folders) or plain per-item scores. Each task becomes a dataset."""
        from evalstore import arguments, formats
        from evalstore.runs import import_logs

        return import_logs.import_logs(
            self._database,
            formats.as_sources(logs),
            dataset,
            arguments.read_options(map, None, encoding, None, tag_column, sheet),
            arguments.run_details(model, run, date, params, tags, replace),
        )
