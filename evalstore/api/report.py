"""Methods that draw."""

from __future__ import annotations

from evalstore.api.base import StoreBase


class ReportMethods(StoreBase):
    pass
