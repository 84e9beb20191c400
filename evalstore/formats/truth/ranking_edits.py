"""Edits of relevance judgments: one document merges into a query's judgments, and a list replaces them."""

from __future__ import annotations

from typing import Any

from evalstore.errors import counted, some, unknown_name
from evalstore.formats.cells import as_id, id_or_list, is_blank, unpacked
from evalstore.formats.fields import Entry
from evalstore.formats.problems import BadValue, shown
from evalstore.formats.truth.drafts import Draft, is_drop
from evalstore.formats.truth.files import TruthFile
from evalstore.formats.truth.queries import Segment
from evalstore.formats.truth.ranking import judge, listed_grades, row_grade


class RankingEdit:
    def __init__(self, file: TruthFile, draft: Draft, relevant_grade: float) -> None:
        self._file, self._draft, self._relevant_grade = file, draft, relevant_grade
        self._queries: dict[str, Segment] = {}
        self._replaced: dict[str, dict[str, float]] = {}
        self._merged: dict[str, dict[str, float]] = {}
        self._removed: dict[str, set[str]] = {}

    def apply(self) -> None:
        self._file.require_a_change("relevant")
        self._file.fields.visit(self._read)
        emptied = []
        for query, segment in self._queries.items():
            self._draft.change(query, question=segment.text, tags=segment.tags, grades=self._replaced.get(query))
            if query in self._merged or query in self._removed:
                grades = (self._draft.items[query].grades or {}) | self._merged.get(query, {})
                kept = {doc: grade for doc, grade in grades.items() if doc not in self._removed.get(query, ())}
                self._draft.change(query, grades=kept)
                if not kept:
                    self._draft.unlabel(query)
                    emptied.append(query)
        if emptied:
            self._file.table.warn(
                f"{counted(len(emptied), 'query', 'queries')} lost every judgment and became unlabelled: "
                f"{some(emptied)}. To say that nothing is relevant, give []."
            )

    def _read(self, entry: Entry) -> None:
        file, query = self._file, as_id(entry.fields.get("id"))
        if "doc_id" in entry.fields:
            given = id_or_list(entry.fields["doc_id"], "document id")
        else:
            given = unpacked(entry.fields.get("relevant"), "relevant documents")
        docs = None if is_blank(given) else given
        if is_drop(entry) and docs is None:
            return self._draft.drop(query, entry.place)
        self._queries.setdefault(query, Segment()).describe(text=file.text(entry, "question"), tags=file.tags(entry))
        if is_drop(entry):
            return self._remove(query, docs)
        if docs is None and "doc_id" in entry.fields and row_grade(file, entry) is not None:
            raise BadValue("the document id is missing")
        if isinstance(docs, list | dict):
            grades = listed_grades(file.cells, docs, self._relevant_grade)
            if self._replaced.setdefault(query, grades) != grades:
                raise BadValue(f"the id {shown(query)} is repeated with other documents")
        elif docs is not None:
            self._merge(query, as_id(docs, "document id"), row_grade(file, entry))
        return None

    def _merge(self, query: str, doc: str, grade: float | None) -> None:
        if grade is None:  # a blank cell keeps a grade that is relevant already
            old = self._draft.base.get(query)
            grade = max(self._relevant_grade, ((old and old.grades) or {}).get(doc, self._relevant_grade))
        judge(self._merged.setdefault(query, {}), doc, grade)
        self._check_not_both(query, doc)

    def _remove(self, query: str, docs: Any) -> None:
        judged = self._draft.known(query).grades or {}
        for entry in docs if isinstance(docs, list | dict) else [docs]:
            if (doc := as_id(entry, "document id")) not in judged:
                raise BadValue(f"cannot drop it from the query {shown(query)}. {unknown_name('document', doc, judged)}")
            self._removed.setdefault(query, set()).add(doc)
            self._check_not_both(query, doc)

    def _check_not_both(self, query: str, doc: str) -> None:
        if doc in self._merged.get(query, ()) and doc in self._removed.get(query, ()):
            raise BadValue(f"the document {shown(doc)} is both judged and dropped")
