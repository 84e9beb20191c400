"""Flattens the nested layouts of published datasets into rows, and tells the task from the columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from evalstore.errors import InputError, some
from evalstore.formats import names
from evalstore.formats.cells import is_blank, whole_number
from evalstore.formats.documents import lower_keys, place_of, unwrap, use_mapping, use_rows
from evalstore.formats.fields import Fields
from evalstore.formats.problems import BadValue, Place, Problems
from evalstore.formats.table import Row, Table
from evalstore.records import ReadOptions, TaskName
from evalstore.tasks.option_lists import option_columns
from evalstore.text.options import letter_index
from evalstore.truth.export import EXPORTED_KEYS

LABEL_FIELD: dict[TaskName, str] = {
    "qa": "answers",
    "choice": "answer",
    "ranking": "relevant",
    "matching": "matches",
    "scores": "target",
}
_SIGNS = {
    "options": names.OPTIONS,
    "doc_id": names.DOC_ID,
    "target_id": names.TARGET_ID,
    **{name: (name,) for name in ("relevant", "matches", "answers", "answer", "context", "answer_start")},
}


def flatten(table: Table) -> None:
    """Leaves a table of one row an item, judgment or pair; or a document, if it maps ids to labels."""
    if table.container == "trec":
        raise InputError(f"{table.name} is a TREC run, not ground truth. If it holds qrels, say so with --from qrels.")
    unwrap(table)
    if table.document is not None and _is_a_row(table.document):
        use_rows(table, [(1, table.document)])
    if "paragraphs" in table.first.names or "qas" in table.first.names or table.first.names == ["header"]:
        use_rows(table, _questions(table.rows(), table.problems))


def _is_a_row(document: dict[Any, Any]) -> bool:
    """One item without an id has our field names for keys, and a mapping has ids."""
    if isinstance(document.get("question"), str) or isinstance(document.get("qas"), list):
        return True
    return len(document) < 50 and sum(names.squashed(str(key)) in names.KNOWN for key in document) >= 2


def _questions(rows: Iterator[Row], problems: Problems) -> Iterator[tuple[Place, dict[str, Any]]]:
    """SQuAD nests questions in paragraphs in articles. MRQA has a header, then one paragraph a line."""
    for place, row in rows:
        if row.keys() == {"header"}:
            continue
        try:
            for paragraph in _objects(row, "paragraphs") if "paragraphs" in row else [row]:
                around = {key: value for key, value in (row | paragraph).items() if key not in _NOT_INHERITED}
                for question in _objects(paragraph, "qas"):
                    yield place_of(question, ("id", "qid"), place), around | question
        except BadValue as cause:
            problems.add(place, cause)


_NOT_INHERITED = frozenset(("paragraphs", "qas", "id", "context_tokens"))


def _objects(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
    children = parent.get(key)
    if not isinstance(children, list) or not all(isinstance(child, dict) for child in children):
        raise BadValue(f"{key!r} should be a list of objects")
    return [child if all(map(str.islower, map(str, child))) else lower_keys(child) for child in children]


def use_labels_by_id(table: Table, task: TaskName) -> None:
    if table.document is not None:
        use_mapping(table, LABEL_FIELD[task], objects_are_rows=task != "ranking" and not _are_golds(table.document))


def _are_golds(document: dict[Any, Any]) -> bool:
    return all(isinstance(value, dict) and "text" in value and "matches" not in value for value in document.values())


def declared_task(table: Table) -> TaskName | None:
    """The task of rows that `truth export` wrote. Other files may have a column `task` that means something else."""
    values = table.first.column("task")
    if table.container in ("csv", "xlsx") or not values:
        return None
    for task, keys in EXPORTED_KEYS.items():
        if values.count(task) == len(values) and keys.issuperset(table.first.names):
            return task
    return None


def detect_task(table: Table, options: ReadOptions) -> TaskName:
    if table.document is not None:
        labels = list(table.document.values())
        if labels and all(
            isinstance(label, dict) and set(map(type, label.values())) <= {int, float} for label in labels
        ):
            return "ranking"
        if not labels:
            raise InputError(f"{table.name} is empty: it has no entries.")
        raise _unclear(table, "It maps ids to labels.")
    exact = {names.squashed(field): column for field, column in options.map.items()}
    fields = Fields(table, {}, _SIGNS)
    signs = {field for field in _SIGNS if field in fields or names.squashed(field) in exact}
    if not fields.names:
        fields.require("id")
    found: list[TaskName] = []
    if "options" in signs or len(option_columns(fields, options.map)) >= 2:
        found.append("choice")
    elif signs & {"answers", "answer_start"} or (
        "answer" in signs and _are_texts(table, fields.find(exact.get("answer", "answer")))
    ):
        found.append("qa")
    if "relevant" in signs or ("doc_id" in signs and not found and "context" not in signs):
        found.append("ranking")
    if signs & {"matches", "target_id"}:
        found.append("matching")
    if not found and "context" in signs and "answer" not in signs and not any(map(fields.find, names.INDEX_FIELDS)):
        found.append("qa")
    if len(found) != 1:
        table.problems.check()
        raise _unclear(table, f"It has {some(fields.names, 12)}; --map FIELD=COLUMN names other columns.")
    return found[0]


def _are_texts(table: Table, column: str | None) -> bool:
    """Whether most answers are more than the letters or indexes of an answer key."""
    answers = [value for value in table.first.column(column)[:200] if not is_blank(value)]
    texts = sum(whole_number(value) is None and letter_index(str(value)) is None for value in answers)
    return 2 * texts > len(answers)


def _unclear(table: Table, detail: str) -> InputError:
    return InputError(
        f"The task of {table.name} is not plain. Name it: --task qa, choice, ranking or matching. {detail}"
    )
