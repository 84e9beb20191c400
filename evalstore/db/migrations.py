"""Migrates a store's tables, through Alembic, and replaces its views."""

from __future__ import annotations

import threading
from importlib import import_module

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from alembic.util import CommandError

from evalstore.db import schema, stored_secrets
from evalstore.db.resources import MIGRATIONS_FOLDER
from evalstore.db.session import Session
from evalstore.errors import StoreError, some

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


def upgrade_schema(session: Session, old: str) -> list[str]:
    """Migrates the tables of a store in the format `old`, and replaces its views. Returns warnings."""
    keeper = session.view_keeper(recorded_relations(session, old))
    if clashes := keeper.clashes():
        raise StoreError(
            f"This release of evalstore takes the name of your own table or view {some(clashes, 20)}, so nothing was "
            "changed. Rename yours, and run the command again."
        )
    with keeper.set_aside():
        migrate_tables(session)
    return stored_secrets.hide(session)


def recorded_relations(session: Session, store_format: str) -> dict[str, bool]:
    """Maps each table and view that is evalstore's, in a store of any format, to whether it is a view."""
    if store_format != "0001":
        return {row.name: row.is_view for row in session.rows(schema.relations.select())}
    second = ScriptDirectory(str(MIGRATIONS_FOLDER)).get_revision("0002").module
    return dict.fromkeys(second.TABLES_OF_0001.split(), False) | dict.fromkeys(second.VIEWS_OF_0001.split(), True)
