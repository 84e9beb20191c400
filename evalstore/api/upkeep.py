"""Methods that verify, migrate, copy and purge a store."""

from __future__ import annotations

import os

from evalstore.api.base import Location, Names, StoreBase
from evalstore.results import Rows
from evalstore.rows import ContentsRow, FaultRow, PurgeRow, UpgradeRow


class UpkeepMethods(StoreBase):
    def check(self) -> Rows[FaultRow]:
        """Verifies keys, digests, views, derived rows and stored scores. Returns one row a fault: none if all is well.

        `rescore(dataset, rebuild=True)` mends each fault that is `mendable`.
        """
        from evalstore.upkeep import check

        return check.check(self._database)

    def upgrade(self) -> Rows[UpgradeRow]:
        """Brings the store to this program's format, and scores again with any metric that has been corrected.

        A DuckDB file is first copied aside, and a PostgreSQL store exported into the working directory; `backup` says
        where. After a failure the store is as it was.
        """
        from evalstore.upkeep import upgrade

        done = upgrade.upgrade(self._database)
        self._database.backend.checkpoint()
        return done

    def export(self, folder: Location, *, dataset: Names = ()) -> Rows[ContentsRow]:
        """Writes the store, or only some datasets, as Parquet files in a new or empty folder. They show one moment.

        `evalstore.open(folder).copy(target)` makes a store from them, and `merge` adds them to one.
        """
        from evalstore import arguments
        from evalstore.upkeep import transfer

        return transfer.export(self._database, os.fspath(folder), arguments.dataset_names(dataset))

    def copy(self, target: Location) -> Rows[ContentsRow]:
        """Copies this store, or the export that was opened in place of one, into a new file or an empty database."""
        from evalstore.upkeep import transfer

        return transfer.copy(self._database, os.fspath(target))

    def purge(
        self, dataset: str, run: str | None = None, *, item: str | int | None = None, yes: bool = False
    ) -> Rows[PurgeRow]:
        """Removes a dataset, a run, or an item and its predictions, from every version and for good.

        Backups by `upgrade` that hold it are deleted, and so are the items that only an imported run brought.
        Without `yes` it raises an error that says what would go. The warnings say where the text may remain.
        """
        from evalstore.upkeep import purge

        return purge.purge(self._database, dataset, run, None if item is None else str(item), yes)
