"""What ranking and matching share: queries that are spread over several rows, and the files of their texts."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from evalstore.errors import InputError, counted, some
from evalstore.formats import names
from evalstore.formats.cells import as_id, parse_boolean
from evalstore.formats.documents import unwrap, use_mapping
from evalstore.formats.fields import Entry, Fields
from evalstore.formats.problems import BadValue, shown
from evalstore.formats.rows import read_rows
from evalstore.formats.sources import Source
from evalstore.formats.table import Batch
from evalstore.formats.tables.xlsx import has_sheet
from evalstore.records import ReadOptions, Target, Warn
from evalstore.tasks.pair_flags import flag
from evalstore.tasks.truth_files import TruthFile

# A run's `text` may be the document's or the target's.
RUN_QUERY_TEXT = tuple(name for name in names.QUERY_TEXT if name != "text")
_DISTANCE = re.compile(r"distance|(?<![a-z])(?:dists?|l2)(?![a-z])")
_MIXED = "mixed"


@dataclass(slots=True)
class Segment:
    """A query or a target, apart from its gold."""

    text: str | None = None
    tie: str | None = None
    tags: dict[str, str] = field(default_factory=dict)

    def describe(self, *, text: str | None = None, tie: str | None = None, tags: dict[str, str] | None = None) -> None:
        """Adds what one row says, which must agree with the earlier rows."""
        if text is not None:
            self.text = _agreed(self.text, text, "text")
        if tie is not None:
            self.tie = _agreed(self.tie, tie, "tie")
        for name, value in (tags or {}).items():
            known = self.tags.get(name)
            # A tag of yes and no may be about each pair, and not about the query.
            if known and known != value and flag(value) is not None and (known == _MIXED or flag(known) is not None):
                self.tags[name] = _MIXED
            else:
                self.tags[name] = known if known and name == "file" else _agreed(known, value, f"tag {name!r}")


def _agreed(known: str | None, given: str, what: str) -> str:
    if known is not None and known != given:
        raise BadValue(f"the {what} is {shown(given)}, but an earlier row with this id has {shown(known)}")
    return given


def tie_name(file: TruthFile, entry: Entry) -> str | None:
    value = entry.fields.get("tie")
    if (name := file.cells.filled_text(value if value != [] else "[]", "tie")) is None:
        return None
    if parse_boolean(name) is not None:
        raise BadValue(f"the tie is {name.strip()}; it should be the name of a group, and blank where there is none")
    return as_id(value if isinstance(value, float) and value.is_integer() else name, "tie")


def read_segments(source: Source, kind: str, options: ReadOptions, warn: Warn) -> dict[str, Segment]:
    """A --queries or --targets file, in its order. `kind` is "query" or "target"."""
    own_id, own_text = f"{kind}_id", f"{kind}_text"
    typed = {names.squashed(name): column for name, column in options.map.items()}
    column_map = {
        ours: column
        for ours, keys in {"id": (own_id, "id"), "text": (own_text, "text"), "tie": ("tie",)}.items()
        if (column := next((typed[key] for key in map(names.squashed, keys) if key in typed), None))
    }
    sheet = options.sheet if options.sheet and has_sheet(source, options.sheet) else None
    own_options = ReadOptions(map=column_map, encoding=options.encoding, tag_columns=options.tag_columns, sheet=sheet)
    table = read_rows(source, own_options, warn)
    unwrap(table)
    if table.document is not None:
        use_mapping(table, "text")
    wanted = {
        "id": (own_id, "id", "qid" if kind == "query" else "doc_id"),
        "text": (own_text, "text", *(("query", "question") if kind == "query" else ())),
        "tie": ("tie",) if kind == "target" else (),
    }
    file = TruthFile(table, own_options, wanted, lenient=True)
    fields = file.fields
    if (named := typed.get(names.squashed(own_text))) and fields.names and not fields.find(named):
        raise fields.no_such_column(named, f"--map {own_text}={named}")
    if "id" not in fields:
        fields.require(own_id, "id")
    if "text" not in fields and "tie" not in fields and fields.unused() and not options.tag_columns:
        fields.require(own_text, "text")
    segments: dict[str, Segment] = {}

    def add(entry: Entry) -> None:
        segment = segments.setdefault(as_id(entry.fields.get("id")), Segment())
        tags = file.tags(entry) if kind == "query" else None
        segment.describe(text=file.text(entry, "text"), tie=tie_name(file, entry), tags=tags)

    fields.visit(add)
    return segments


def check_covered(gold_ids: Iterable[str], segments: dict[str, Segment], kind: str, name: str, warn: Warn) -> None:
    """Ids that the file of texts lacks cannot be found to tie or repeat. If it lacks all, it is the wrong file."""
    wanted = list(dict.fromkeys(gold_ids))
    absent = [gold_id for gold_id in wanted if gold_id not in segments]
    if absent and len(absent) == len(wanted):
        raise InputError(
            f"{name} has none of the truth's {kind} ids, such as {some(absent, 3)}. It has {some(segments, 3)}."
        )
    if absent:
        warn(f"{name} lacks {counted(len(absent), f'{kind} id')} of the truth, left without text: {some(absent)}.")


def merged(listed: Mapping[str, Segment], in_truth: Mapping[str, Segment], name: str, warn: Warn) -> dict[str, Segment]:
    """A file of texts, then what only the truth has. Where they differ, its text and the truth's tie count."""
    segments = dict(listed)
    differing = []
    for key, own in in_truth.items():
        other = listed.get(key, Segment())
        if own.text and other.text and own.text != other.text:
            differing.append(key)
        segments[key] = Segment(other.text or own.text, own.tie or other.tie, other.tags | own.tags)
    if differing:
        warn(f"{name}: its text replaced the truth's for {counted(len(differing), 'id')}: {some(differing)}.")
    return segments


def is_distance(column: str | None) -> bool:
    """Says whether a column of scores is named as a distance, of which the smallest is best."""
    return bool(column and _DISTANCE.search(column))


def query_texts(fields: Fields, batch: Batch) -> list[tuple[str, str]]:
    """Lists the distinct query ids and texts in some rows of a run."""
    if fields.columns.get("question") in (None, fields.columns.get("id")):
        return []
    rows = zip(fields.column(batch, "id"), fields.column(batch, "question"), strict=True)
    texts = []
    for query, text in dict.fromkeys(row for row in rows if isinstance(row[1], str) and isinstance(row[0], Hashable)):
        with suppress(BadValue):
            texts.append((as_id(query), text))
    return texts


def ties(targets: Sequence[Target]) -> list[tuple[str, ...]]:
    """Finds the sorted groups of targets that a shared text or tie name links, directly or through others."""
    leader: dict[str, str] = {target.id: target.id for target in targets}

    def leader_of(target: str) -> str:
        while leader[target] != target:
            leader[target] = leader[leader[target]]
            target = leader[target]
        return target

    first_with: dict[tuple[str, str], str] = {}
    for target in targets:
        for kind, value in (("text", target.text), ("tie", target.tie)):
            if value is not None:
                leader[leader_of(target.id)] = leader_of(first_with.setdefault((kind, value), target.id))
    groups = defaultdict(list)
    for target in targets:
        groups[leader_of(target.id)].append(target.id)
    return sorted(tuple(sorted(group)) for group in groups.values() if len(group) > 1)
