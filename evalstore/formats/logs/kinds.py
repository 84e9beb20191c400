"""Tells what a file is from its beginning. A damaged log is still recognised, so that it is not passed over."""

from __future__ import annotations

import json
import re
import zlib
from enum import Enum, auto

from evalstore.errors import InputError
from evalstore.formats.sources import Source

_HEAD = 1 << 18
_ARCHIVE_MEMBER = re.compile(rb"(?s)PK\x03\x04.{26}(_journal/|header\.json|samples/[^\0]{1,300}?_epoch_\d+\.json)")
_FIRST_OBJECT = re.compile(r"\s*(\[\s*)?\{")
_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)(?:"(\s*:)?|\\?$)|[{}]', re.DOTALL)


class Kind(Enum):
    LM_EVAL_RESULTS = auto()
    LM_EVAL_SAMPLES = auto()
    INSPECT_JSON = auto()
    INSPECT_ARCHIVE = auto()
    HELM_SPEC = auto()
    HELM_SCENARIO = auto()
    HELM_STATE = auto()
    HELM_INSTANCES = auto()
    HELM_SCORES = auto()
    HELM_STATS = auto()
    EEE_RECORD = auto()
    EEE_INSTANCES = auto()


# Keys that the file's first object has.
_SIGNATURES = (
    ("doc_id filtered_resps", Kind.LM_EVAL_SAMPLES),
    ("doc_id doc resps", Kind.LM_EVAL_SAMPLES),
    ("results configs", Kind.LM_EVAL_RESULTS),
    ("results group_subtasks", Kind.LM_EVAL_RESULTS),
    ("results versions config", Kind.LM_EVAL_RESULTS),
    ("eval version status", Kind.INSPECT_JSON),
    ("eval plan", Kind.INSPECT_JSON),
    ("eval samples status", Kind.INSPECT_JSON),
    ("request_states", Kind.HELM_STATE),
    ("name adapter_spec", Kind.HELM_SPEC),
    ("name definition_path", Kind.HELM_SCENARIO),
    ("instance_id stats", Kind.HELM_SCORES),
    ("name count sum sum_squared", Kind.HELM_STATS),
    ("evaluation_id evaluation_results", Kind.EEE_RECORD),
    ("schema_version model_info", Kind.EEE_RECORD),
    ("evaluation_id sample_id input", Kind.EEE_INSTANCES),
)
# Enough where the object is cut short, or goes on past the part that is looked at.
_OPENINGS = (
    ("doc_id doc", Kind.LM_EVAL_SAMPLES),
    ("arguments", Kind.LM_EVAL_SAMPLES),
    ("config configs", Kind.LM_EVAL_RESULTS),
    ("version status", Kind.INSPECT_JSON),
    ("name scenario_spec", Kind.HELM_SPEC),
    ("adapter_spec", Kind.HELM_STATE),
    ("schema_version evaluation_id sample_id", Kind.EEE_INSTANCES),
    ("schema_version evaluation_id", Kind.EEE_RECORD),
)
_LM_EVAL_FIGURES = re.compile(r'\s*\{\s*"results"\s*:\s*\{\s*"[^"]*"\s*:\s*\{[^{}]*"(alias|[^",]+,[^"]+)"\s*:')


def kind_of(source: Source) -> Kind | None:
    if source.data is not None:
        return None
    head = _head(source)
    if head.startswith(b"PK"):
        return Kind.INSPECT_ARCHIVE if _ARCHIVE_MEMBER.search(head) else None
    text = head.decode(json.detect_encoding(head), "replace")
    start = _FIRST_OBJECT.match(text)
    if start is None:
        return None
    keys, is_whole = _first_keys(text)
    if "id" in keys and "filtered_resps" not in keys:  # a row of plain scores may have any other key
        is_helm = keys >= {"input", "references", "split"} and source.stem == "instances"
        return Kind.HELM_INSTANCES if is_helm else None
    for names, kind in _SIGNATURES if is_whole else _SIGNATURES + _OPENINGS:
        if keys.issuperset(names.split()):
            return kind
    return Kind.LM_EVAL_RESULTS if _LM_EVAL_FIGURES.match(text) else None


def _head(source: Source) -> bytes:
    """`Source.open` would check a whole gzip file, and a folder may hold large ones that are no logs."""
    if source.path is None or source.path.suffix.lower() == ".duckdb" or not source.path.is_file():
        with source.open() as stream:
            return stream.read(_HEAD)
    try:
        with source.path.open("rb") as file:
            head = file.read(_HEAD)
        return zlib.decompressobj(wbits=31).decompress(head, _HEAD) if head.startswith(b"\x1f\x8b") else head
    except zlib.error as error:
        raise InputError(f"{source.name}: the gzip file is damaged ({error}).") from None
    except OSError as error:
        raise InputError(f"{source.name} cannot be read: {error.strerror or error}.") from None


def _first_keys(text: str) -> tuple[set[str], bool]:
    """The keys of the first object, and whether it ends within the text."""
    keys: set[str] = set()
    depth = 0
    for token in _TOKEN.finditer(text):
        if token[1] is None:
            depth += 1 if token[0] == "{" else -1
            if depth == 0:
                return keys, True
        elif token[2] and depth == 1:
            keys.add(token[1])
    return keys, False
