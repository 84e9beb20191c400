"""Which of the store's tables the metric views need on Spark, and with what columns."""

from __future__ import annotations

import sqlalchemy as sa

from evalstore.db.schema import metadata
from evalstore.records import TaskName
from evalstore.tasks import TASKS

_TYPES = ((sa.BigInteger, "bigint"), (sa.Integer, "int"), (sa.Double, "double"), (sa.Boolean, "boolean"))
# No metric reads these, and the first two are most of a dataset's size.
_NOT_SENT = {"content", "question", "digest", "run_date", "ingested", "fingerprint", "read_options"}


def types_of(table: str) -> dict[str, str]:
    return {
        column.name: next((name for kind, name in _TYPES if isinstance(column.type, kind)), "string")
        for column in metadata.tables[table].columns
        if column.name not in _NOT_SENT
    }


def prediction_tables(task: TaskName) -> list[str]:
    own = [table for table in TASKS[task].prediction_tables if not table.startswith("es_logged")]
    return [*own, "es_qa_normalized"] if task == "qa" else own


def prediction_types(task: TaskName) -> dict[str, str]:
    """The columns of all the task's tables, with `id` in place of the item."""
    types = {name: kind for table in prediction_tables(task) for name, kind in types_of(table).items()}
    return {"id": "string", **{name: kind for name, kind in types.items() if name != "item_id"}}


def truth_tables() -> list[str]:
    return [
        name
        for name, table in metadata.tables.items()
        if "item_truth_id" in table.columns and "dataset_id" in table.columns and name != "es_item_tags"
    ]
