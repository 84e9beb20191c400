"""Creates a store's tables, through Alembic, and its views, from `sql/`."""

from __future__ import annotations

import threading
from importlib import import_module

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from evalstore.db.resources import MIGRATIONS_FOLDER
from evalstore.db.session import Session
from evalstore.errors import StoreError

# Alembic keeps the running migration in module globals.
_alembic_turn = threading.Lock()


def alembic_config(session: Session) -> Config:
    if session.connection.dialect.name == "duckdb":
        # The dialect tells Alembic about itself only if Alembic was imported before the connection was made.
        import_module("duckdb_sqlalchemy.alembic_impl")
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS_FOLDER).replace("%", "%%"))
    config.attributes["connection"] = session.connection
    return config


def migrate_tables(session: Session, revision: str = "head") -> None:
    try:
        with _alembic_turn:
            command.upgrade(alembic_config(session), revision)
    except CommandError as error:
        raise StoreError(f"This program cannot migrate the store, which is as it was: {error}") from error


def create_schema(session: Session) -> None:
    migrate_tables(session)
    session.view_keeper().create()


def upgrade_schema(session: Session) -> None:
    with session.view_keeper().set_aside():
        migrate_tables(session)
