"""Reads a file of synonyms: names that are one diagnosis, or one document."""

from __future__ import annotations

from evalstore.errors import InputError
from evalstore.formats import Source, names, read_rows
from evalstore.formats.cells import as_id
from evalstore.formats.documents import unwrap, use_mapping
from evalstore.formats.fields import Entry
from evalstore.formats.sources import within_memory
from evalstore.records import ReadOptions
from evalstore.tasks.segments import tie_name
from evalstore.tasks.truth_files import TruthFile

_WANTED = {"doc_id": (*names.DOC_ID, "name", "synonym", "id"), "tie": ("tie", "group", "concept")}


def read_synonyms(source: Source, encoding: str | None) -> tuple[tuple[str, ...], ...]:
    """Gives the groups of names that share a tie, sorted. A name without a tie is in none."""
    groups: dict[str, set[str]] = {}

    def add(entry: Entry) -> None:
        if (tie := tie_name(file, entry)) is not None:
            groups.setdefault(tie, set()).add(as_id(entry.fields.get("doc_id"), "name"))

    with within_memory(source):
        unwrap(table := read_rows(source, options := ReadOptions(encoding=encoding), lambda message: None))
        if table.document is not None:
            use_mapping(table, "tie")
        file = TruthFile(table, options, _WANTED)
        if not all(field in file.fields for field in _WANTED):
            raise InputError(f"{source.name} needs the columns 'doc_id' and 'tie': a name, and the name of its group.")
        file.fields.visit(add)
    if not (found := {tuple(sorted(group)) for group in groups.values() if len(group) > 1}):
        raise InputError(f"{source.name} has no two names with the same tie. Give each name a row, the gold one too.")
    return tuple(sorted(found))
