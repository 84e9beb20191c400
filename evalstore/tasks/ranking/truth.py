"""Reads, edits and stores relevance judgments."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from evalstore.db.schema import REAL, TEXT, required, truth_table
from evalstore.errors import counted, some, unknown_name
from evalstore.formats import names
from evalstore.formats.cells import Cells, as_id, as_id_list, id_or_list, is_blank, unpacked
from evalstore.formats.documents import first_of, lower_keys
from evalstore.formats.fields import Entry
from evalstore.formats.problems import BadValue, shown
from evalstore.records import Item, Settings, Target, Truth
from evalstore.tasks.base import ItemTruth, TableRow
from evalstore.tasks.pair_flags import UnusedFlags, flag, unused_columns
from evalstore.tasks.ranking.spellings import merged_grades
from evalstore.tasks.respelling import Respelling, suspects
from evalstore.tasks.segments import Segment, check_covered, merged, read_segments
from evalstore.tasks.truth_files import Draft, TruthFile, TruthRequest, is_drop

WANTED = {
    "id": names.QUERY_ID,
    "question": names.QUERY_TEXT,
    "relevant": ("relevant", "relevant_docs", "relevant_ids"),
    "doc_id": names.DOC_ID,
    "grade": (*names.GRADE[:3], "is_relevant", "relevancy", *names.GRADE[3:], "is_match", "match"),
}


JUDGMENTS = truth_table("es_judgments", *required(doc=TEXT, grade=REAL), key="doc")
# The document that is left out of a query's lists: the one with its own id.
IGNORED = truth_table("es_ignored_docs", *required(doc=TEXT), key="")


def read_truth(files: Iterable[TruthFile], request: TruthRequest) -> Truth:
    judgments = Judgments()
    for file in files:
        judgments.read(file)
    if queries := request.queries:
        listed = read_segments(queries, "query", request.options, request.warn)
        check_covered(judgments.queries, listed, "query", queries.name, request.warn)
        judged = {query: segment for query, segment in listed.items() if query in judgments.queries}
        judgments.queries = merged(judged, judgments.queries, queries.name, request.warn)
    return Truth("ranking", judgments.items())


def read_edits(file: TruthFile, draft: Draft, request: TruthRequest) -> list[Target]:
    listed = read_segments(request.queries, "query", request.options, request.warn) if request.queries else {}
    for query, segment in listed.items():
        if query in draft.items:
            draft.change(query, question=segment.text, tags=segment.tags)
    min_grade = request.settings.min_grade if request.settings else None
    RankingEdit(file, draft, max(1.0, float(min_grade or 1))).apply()
    return []


def truth_rows(item_truth: ItemTruth, settings: Settings, item_ids: Mapping[str, int]) -> Iterator[TableRow]:
    for doc, grade in merged_grades(item_truth.item.grades or {}, settings):
        yield JUDGMENTS, {"doc": doc, "grade": grade}
    if settings.ignore_identical_ids:
        yield IGNORED, {"doc": item_truth.item.id}


def judge(grades: dict[str, float], doc: str, grade: float) -> None:
    if grades.setdefault(doc, grade) != grade:
        raise BadValue(f"the document {shown(doc)} has two grades for this query, {grades[doc]:g} and {grade:g}")


def listed_grades(cells: Cells, value: object, default: float) -> dict[str, float]:
    """Judgments from a list of documents or `{doc: grade}`."""
    grades: dict[str, float] = {}
    if isinstance(value := unpacked(value, "relevant documents"), dict):
        pairs: Iterable[tuple[Any, Any]] = cells.numbers_by_key(value, "grade").items()
    else:
        pairs = _pairs(value, default)
    for doc, given in pairs:
        if (grade := cells.finite(given, "grade")) is None:
            raise BadValue(f"the grade of {shown(doc)} is missing")
        judge(grades, as_id(doc, "document id"), grade)
    return grades


def _pairs(value: Any, default: float) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, list) and any(isinstance(entry, dict | list) for entry in value):
        for entry in value:
            if isinstance(entry, dict):
                record = lower_keys(entry)
                grade = first_of(record, *names.GRADE)
                yield first_of(record, *names.DOC_ID, "docid", "id"), default if grade is None else grade
            else:
                is_pair = isinstance(entry, list) and len(entry) == 2 and isinstance(entry[1], int | float)
                yield tuple(entry) if is_pair else (entry, default)
    else:
        yield from ((doc, default) for doc in as_id_list(value, "relevant documents"))


def grade_field(file: TruthFile) -> str | None:
    """Beside a document id, a column `relevant` holds the grade."""
    if "doc_id" not in file.fields:
        return None
    return next((field for field in ("grade", "relevant") if field in file.fields), None)


def row_grade(file: TruthFile, entry: Entry) -> float | None:
    value = entry.fields.get(grade_field(file) or "grade")
    if (is_relevant := flag(value)) is not None and str(value).strip() != "-1":
        return float(is_relevant)
    return file.cells.finite(value, "grade")


def visit_judgments(file: TruthFile, read: Callable[[Entry], object]) -> None:
    """Reads the rows, and refuses a file in which an unused column may say that some documents are not relevant."""
    fields, flags, tags = file.fields, UnusedFlags(), file.options.tag_columns
    # A score may be a retriever's own.
    is_graded = "grade" in fields.mapped or (grade_field(file) and fields.columns.get("grade") != "score")
    if is_graded or "doc_id" not in fields:
        return fields.visit(read)
    unused = [*unused_columns(fields, tags), *({fields.columns.get("relevant")} - {None, *map(fields.find, tags)})]

    def see(entry: Entry) -> None:
        read(entry)
        if unused and not is_blank(entry.fields.get("doc_id")):
            flags.see(entry, filter(None, unused), is_match=row_grade(file, entry) != 0)

    fields.visit(see)
    return flags.check(file.table.name, "grade")


class Judgments:
    """Gathers the queries of all files."""

    def __init__(self) -> None:
        self.queries: dict[str, Segment] = {}
        self._grades: dict[str, dict[str, float]] = {}
        self._is_exact = False

    def read(self, file: TruthFile) -> None:
        if "doc_id" in file.fields or "relevant" not in file.fields:
            file.fields.require("id")
        visit_judgments(file, lambda entry: self._add(file, entry))
        self._is_exact |= file.exported or file.table.container == "qrels"
        file.check_label("relevant", "doc_id", inputs="question" in file.fields)
        unused = unused_columns(file.fields, file.options.tag_columns)
        if "doc_id" in file.fields and not grade_field(file) and unused:
            file.table.warn(
                f"there is no column 'grade', so every listed document is relevant. If {unused[-1]!r} or another "
                "column holds grades, name it with --map grade=COLUMN."
            )

    def _add(self, file: TruthFile, entry: Entry) -> None:
        query = file.id(entry)
        if query not in self.queries:
            self.queries[query] = Segment()
        self.queries[query].describe(text=file.text(entry, "question"), tags=file.tags(entry))
        if not is_blank(doc := entry.fields.get("doc_id")):
            grade = row_grade(file, entry) if grade_field(file) else 1.0
            if grade is None:
                raise BadValue("the grade is missing")
            judge(self._grades.setdefault(query, {}), as_id(doc, "document id"), grade)
        elif "doc_id" in entry.fields and row_grade(file, entry) is not None:
            raise BadValue("the document id is missing")
        elif not is_blank(listed := entry.fields.get("relevant")):
            grades = listed_grades(file.cells, listed, 1.0)
            if self._grades.setdefault(query, grades) != grades:
                raise BadValue(
                    f"the id {shown(query)} is repeated with other documents; "
                    "for one document a row, use --map doc_id=COLUMN"
                )

    def items(self) -> list[Item]:
        docs = {} if self._is_exact else dict.fromkeys(chain.from_iterable(self._grades.values()))
        if spelt := Respelling.for_truth(docs, (), has_no_match=False):
            self._grades = {
                query: {spelt(doc) or doc: grade for doc, grade in grades.items()}
                for query, grades in self._grades.items()
            }
        return [
            Item(query, segment.text, grades=self._grades.get(query), tags=segment.tags)
            for query, segment in self.queries.items()
        ]


class RankingEdit:
    """One document merges into a query's judgments, and a list replaces them."""

    def __init__(self, file: TruthFile, draft: Draft, relevant_grade: float) -> None:
        self._file, self._draft, self._relevant_grade = file, draft, relevant_grade
        self._queries: dict[str, Segment] = {}
        self._known = {doc for item in draft.base.values() for doc in item.grades or ()}
        self._replaced: dict[str, dict[str, float]] = {}
        self._merged: dict[str, dict[str, float]] = {}
        self._removed: dict[str, set[str]] = {}

    def apply(self) -> None:
        self._file.require_a_change("relevant")
        visit_judgments(self._file, self._read)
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
            grades = {self._doc(doc): grade for doc, grade in grades.items()}
            if self._replaced.setdefault(query, grades) != grades:
                raise BadValue(f"the id {shown(query)} is repeated with other documents")
        elif docs is not None:
            self._merge(query, self._doc(docs), row_grade(file, entry))
        return None

    def _doc(self, value: object) -> str:
        doc = as_id(value, "document id")
        return Respelling.for_run(suspects([doc], has_no_match=False), self._known)(doc) or doc

    def _merge(self, query: str, doc: str, grade: float | None) -> None:
        if grade is None:  # a blank cell keeps a grade that is relevant already
            old = self._draft.base.get(query)
            grade = max(self._relevant_grade, ((old and old.grades) or {}).get(doc, self._relevant_grade))
        judge(self._merged.setdefault(query, {}), doc, grade)
        self._check_not_both(query, doc)

    def _remove(self, query: str, docs: Any) -> None:
        judged = self._draft.known(query).grades or {}
        for entry in docs if isinstance(docs, list | dict) else [docs]:
            if (doc := self._doc(entry)) not in judged:
                raise BadValue(f"cannot drop it from the query {shown(query)}. {unknown_name('document', doc, judged)}")
            self._removed.setdefault(query, set()).add(doc)
            self._check_not_both(query, doc)

    def _check_not_both(self, query: str, doc: str) -> None:
        if doc in self._merged.get(query, ()) and doc in self._removed.get(query, ()):
            raise BadValue(f"the document {shown(doc)} is both judged and dropped")
