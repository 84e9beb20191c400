"""Items that were scored elsewhere."""

from __future__ import annotations

from evalstore.formats import names
from evalstore.formats.cells import is_blank
from evalstore.formats.fields import Entry
from evalstore.formats.problems import Place
from evalstore.records import Item
from evalstore.tasks.option_lists import listed_options
from evalstore.tasks.truth_files import TruthFile

WANTED = {
    "id": names.ID,
    "question": names.QUESTION,
    "context": names.CONTEXT,
    "options": names.OPTIONS,
    "target": ("target", "answer"),
}


class ScoredRows:
    """Gathers a file's items."""

    def __init__(self, file: TruthFile) -> None:
        self.file = file
        self._rows: list[tuple[Place, Item]] = []

    def add(self, entry: Entry) -> None:
        file, listed = self.file, entry.fields.get("options")
        item = Item(
            file.id(entry),
            file.text(entry, "question"),
            file.text(entry, "context"),
            None if is_blank(listed) else listed_options(file.cells, listed)[0],
            target=file.text(entry, "target"),
            tags=file.tags(entry),
        )
        self._rows.append((entry.place, item))

    def settle(self) -> list[tuple[Place, Item]]:
        return self._rows
