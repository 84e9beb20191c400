"""Methods that verify, migrate, copy and purge a store."""

from __future__ import annotations

from evalstore.api.base import StoreBase


class UpkeepMethods(StoreBase):
    pass
