"""Finds the `sql` and `alembic` folders."""

from __future__ import annotations

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def _folder(in_package: str, in_checkout: str) -> Path:
    installed = _PACKAGE / in_package
    return installed if installed.is_dir() else _PACKAGE.parent / in_checkout


SQL_FOLDER = _folder("sql", "sql")
MIGRATIONS_FOLDER = _folder("migrations", "alembic")
