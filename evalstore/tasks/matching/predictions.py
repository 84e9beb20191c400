"""Reads, checks and stores predicted matches."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from evalstore.db.schema import REAL, TEXT, optional, sample_table
from evalstore.errors import counted, some
from evalstore.formats import names
from evalstore.formats.cells import as_id, as_id_list, id_or_list, is_blank, unpacked
from evalstore.formats.documents import use_mapping
from evalstore.formats.fields import Entry, Fields
from evalstore.formats.problems import BadValue, Tally, shown
from evalstore.formats.table import Table
from evalstore.tasks.matching.groups import copies
from evalstore.tasks.prediction_files import IdEvidence, Label, repeated, sample_label, sample_numbers
from evalstore.tasks.runs import (
    Evidence,
    KnownTruth,
    Rule,
    RunContext,
    RunOptions,
    RunRows,
    RunTotals,
)
from evalstore.tasks.truth_files import MatchFlags

WANTED = {
    "id": names.QUERY_ID,
    "matches": ("matches", "predictions", *names.PREDICTION),
    "target_id": names.TARGET_ID,
    "score": ("score",),
    "sample": ("sample",),
}


_NO_TARGET = {"none", "null", "nan", "na", "n/a", "-1"}

# The empty answer is one row with a null `target`.
PREDICTIONS = sample_table("es_match_predictions", *optional(target=TEXT, score=REAL), key="target")


class MatchingPredictions(Struct):
    samples: dict[tuple[str, Label], dict[str, float | None]]  # each query's and sample's targets, with their scores
    has_lists: bool  # some row gave a whole answer, and not one pair

    @property
    def ids(self) -> list[str]:
        return [query for query, _ in self.samples]


class MatchingEvidence(Evidence):
    targets: IdEvidence
    words_for_none: set[str]
    disagreeing: list[str]  # scored queries under whose copies the run gives different answers
    labels: set[Label]
    label_counts: dict[str, int]  # by query
    has_lists: bool


def survey(batch: MatchingPredictions, run: RunContext) -> MatchingEvidence:
    known, of_copies = run.truth.cached(_targets_and_copies)
    given = [target for targets in batch.samples.values() for target in targets]
    answers: dict[str, list[frozenset[str]]] = defaultdict(list)
    for query, label in sorted(batch.samples):
        answers[query].append(frozenset(batch.samples[query, label]))
    return MatchingEvidence(
        IdEvidence.of(given, known),
        {target for target in given if target.lower() in _NO_TARGET and target not in known},
        [query for query, group in of_copies.items() if len({tuple(answers[c]) for c in group if c in answers}) > 1],
        {label for _, label in batch.samples},
        Counter(batch.ids),
        batch.has_lists,
    )


def decide(evidence: MatchingEvidence, run: RunContext) -> Rule:
    if evidence.disagreeing:
        count = counted(len(evidence.disagreeing), "duplicate query", "duplicate queries")
        run.warn(
            f"{run.source}: the copies of {count} differ in their answers, which are pooled: "
            f"{some(sorted(evidence.disagreeing))}."
        )
    if evidence.words_for_none and not evidence.targets.near_misses:
        words = some(sorted(evidence.words_for_none))
        run.warn(f"{run.source}: {words} was read as a target's id. For no match, leave the cell blank or give [].")
    elif warning := evidence.targets.warning("target", run.truth.cached(_targets_and_copies)[0]):
        run.warn(f"{run.source}: {warning}")

    # Pairs give the empty answer by having no rows, so a query's mean must not be over its other samples alone.
    # But where no query has all the labels, they name single draws and not passes over the queries.
    passes = len(evidence.labels)
    short = sorted(query for query, count in evidence.label_counts.items() if count < passes)
    if evidence.has_lists or len(short) in (0, len(evidence.label_counts)):
        return {}
    run.warn(
        f"{run.source}: {counted(len(short), 'query has', 'queries have')} no rows in some of the {passes} samples, "
        f"where the answer counts as empty: {some(short)}."
    )
    return {"samples": [list(label) for label in sorted(evidence.labels)]}


def _targets_and_copies(truth: KnownTruth) -> tuple[dict[str, None], Mapping[str, Sequence[str]]]:
    golds = (target for item in truth.items.values() for target in item.matches or ())
    return dict.fromkeys((*golds, *(target.id for target in truth.version.targets))), copies(truth)


def facts(batch: MatchingPredictions, options: RunOptions, rule: Rule) -> RunRows:
    samples = dict(batch.samples)
    for label in rule.get("samples", ()):
        for query in batch.ids:
            samples.setdefault((query, tuple(label)), {})
    rows: dict[str, list[Any]] = {"id": [], "sample": [], "target": [], "score": []}
    numbers = sample_numbers([query for query, _ in samples], [label for _, label in samples])
    for ((query, _), targets), number in zip(samples.items(), numbers, strict=True):
        count = len(targets) or 1
        rows["id"] += [query] * count
        rows["sample"] += [number] * count
        rows["target"] += targets or [None]
        rows["score"] += targets.values() or [None]
    return RunRows(RunTotals.of(rows["id"], rows["sample"]), {PREDICTIONS: rows})


def read_predictions(table: Table, options: RunOptions) -> Iterator[MatchingPredictions]:
    if table.document is not None:
        first = next(iter(table.document.values()), None)
        use_mapping(
            table, "matches", objects_are_rows=isinstance(first, dict) and bool({"matches", "target_id"} & {*first})
        )
    fields = Fields(table, options.read.map, WANTED)
    fields.warn_of_idle_map(*names.PREDICTED_FIELDS)
    if "id" not in fields:
        fields.require("query_id", "id")
    fields.require("target_id", "matches")
    samples: dict[tuple[str, Label], dict[str, float | None]] = {}
    listed: set[tuple[str, Label]] = set()
    flags, denials = MatchFlags(fields), Counter[str]()

    def add(entry: Entry) -> None:
        row = entry.fields
        key = as_id(row.get("id"), "query id"), sample_label(table.cells, row.get("sample"))
        targets, is_list = _targets(fields, entry)
        if targets and not is_list and (column := flags.denial(entry)):
            denials[column] += 1
        known = samples.setdefault(key, targets)
        if (is_list or key in listed) and known.keys() != targets.keys():
            raise BadValue(repeated(key[0]))
        if is_list:
            listed.add(key)
        for target, score in targets.items():
            if known.setdefault(target, score) != score:
                raise BadValue(f"the target {shown(target)} is repeated for this query with another score")

    fields.visit(add)
    for column, rows in denials.items():
        denied = f"{column!r} says that there is no match in {{count}}, but every row is read as a predicted match."
        table.warn(Tally(denied, rows, ("row",)))
    if "matches" in fields and "target_id" in fields and not fields.mapped.keys() & {"matches", "target_id"}:
        table.warn(f"read {fields.columns['matches']!r} where a row also has a target id. To choose, use --map.")
    yield MatchingPredictions(samples, bool(listed))


def _targets(fields: Fields, entry: Entry) -> tuple[dict[str, float | None], bool]:
    """The row's targets with their scores, and whether they are a whole answer."""
    cells, row = fields.table.cells, entry.fields
    in_matches = "matches" in fields.mapped or ("matches" in row and "target_id" not in fields.mapped)
    if is_blank(value := row.get("matches" if in_matches else "target_id")):
        return {}, False
    value = unpacked(value, "matches") if in_matches else id_or_list(value, "target id")
    if isinstance(value, dict):
        return {as_id(target, "target id"): cells.finite(score, "score") for target, score in value.items()}, True
    if isinstance(value, list):
        return dict.fromkeys(as_id_list(value, "matches")), True
    [target] = as_id_list(value, "matches") if in_matches else [as_id(value, "target id")]
    return {target: cells.finite(row.get("score"), "score")}, False
