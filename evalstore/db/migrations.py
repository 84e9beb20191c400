"""Creates a store's tables, through Alembic, and its views, from `sql/`."""

from __future__ import annotations

from alembic import command
from alembic.config import Config

from evalstore.db import views
from evalstore.db.resources import MIGRATIONS_FOLDER
from evalstore.db.session import Session


def alembic_config(session: Session) -> Config:
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS_FOLDER).replace("%", "%%"))
    config.attributes["connection"] = session.connection
    return config


def create_schema(session: Session) -> None:
    command.upgrade(alembic_config(session), "head")
    for name in views.view_names():
        session.execute(f"create view {name} as {views.body(name)}")
