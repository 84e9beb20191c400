"""Predicted matches."""

from __future__ import annotations

from collections import Counter

from msgspec import Struct

from evalstore.formats import names
from evalstore.formats.cells import as_id, as_id_list, id_or_list, is_blank, unpacked
from evalstore.formats.documents import use_mapping
from evalstore.formats.fields import Entry, Fields
from evalstore.formats.problems import BadValue, Tally, shown
from evalstore.formats.table import Table
from evalstore.records import MatchingPredictions, ReadOptions
from evalstore.tasks.prediction_files import Label, repeated, sample_label, sample_numbers
from evalstore.tasks.verdicts import Verdicts

WANTED = {
    "id": names.QUERY_ID,
    "matches": ("matches", "predictions", *names.PREDICTION),
    "target_id": names.TARGET_ID,
    "score": ("score",),
    "sample": ("sample",),
}


class Passes(Struct, frozen=True):
    """Whether a file's sample labels are passes over the queries. What its parts show adds up."""

    labels: frozenset[Label] = frozenset()
    counts: frozenset[int] = frozenset()  # how many of the labels a query has
    has_lists: bool = False

    def __add__(self, other: Passes) -> Passes:
        return Passes(self.labels | other.labels, self.counts | other.counts, self.has_lists or other.has_lists)

    @property
    def have_gaps(self) -> bool:
        # Where no query has them all, the labels name single draws and not passes over the queries.
        return not self.has_lists and len(self.counts) > 1 and len(self.labels) in self.counts


def read(table: Table, options: ReadOptions) -> MatchingPredictions:
    if table.document is not None:
        first = next(iter(table.document.values()), None)
        use_mapping(
            table, "matches", objects_are_rows=isinstance(first, dict) and bool({"matches", "target_id"} & {*first})
        )
    fields = Fields(table, options.map, WANTED)
    fields.warn_of_idle_map(*names.PREDICTED_FIELDS)
    if "id" not in fields:
        fields.require("query_id", "id")
    fields.require("target_id", "matches")
    samples: dict[tuple[str, Label], dict[str, float | None]] = {}
    listed: set[tuple[str, Label]] = set()
    verdicts, denials = Verdicts(fields), Counter[str]()

    def add(entry: Entry) -> None:
        row = entry.fields
        key = as_id(row.get("id"), "query id"), sample_label(table.cells, row.get("sample"))
        targets, is_list = _targets(fields, entry)
        if targets and not is_list and (column := verdicts.denial(entry)):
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
    _add_empty_samples(samples, bool(listed), table)
    found = MatchingPredictions([], [], [], [])
    numbers = sample_numbers([query for query, _ in samples], [label for _, label in samples])
    for ((query, _), targets), number in zip(samples.items(), numbers, strict=True):
        count = len(targets) or 1
        found.ids += [query] * count
        found.samples += [number] * count
        found.targets += targets or [None]
        found.scores += targets.values() or [None]
    return found


def _add_empty_samples(
    samples: dict[tuple[str, Label], dict[str, float | None]], has_lists: bool, table: Table
) -> None:
    """Pairs give the empty answer by having no rows, so a query's mean must not be over its other samples alone."""
    counts = Counter(query for query, _ in samples)
    passes = table.of_whole_file(
        Passes(frozenset(label for _, label in samples), frozenset(counts.values()), has_lists)
    )
    if passes.have_gaps:
        labels = passes.labels
        short = [query for query, count in counts.items() if count < len(labels)]
        samples.update({(query, label): {} for query in short for label in labels if (query, label) not in samples})
        empty = f"{{count}} no rows in some of the {len(labels)} samples, where the answer counts as empty: {{ids}}."
        table.warn(Tally(empty, len(short), ("query has", "queries have"), short))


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
