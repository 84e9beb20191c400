"""Runs the revisions on the connection that evalstore passes in, inside that connection's transaction."""

import duckdb_sqlalchemy.alembic_impl  # noqa: F401 - the dialect registers this only if Alembic was imported first
from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=context.config.attributes.get("metadata"),
    transactional_ddl=True,
)
with context.begin_transaction():
    context.run_migrations()
