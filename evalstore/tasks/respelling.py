"""Ids of documents and targets as pandas and R write them: 10.0 for 10, and None, NA or -1 for no match.

A run's ids that the truth knows are respelt before a task sees them. This covers the truth itself, and the ids that
only a later version may know.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

import msgspec
from msgspec import Struct

from evalstore.tasks.runs import Rule

_FLOAT = re.compile(r"-?[0-9]+\.0")
_DECIMAL = re.compile(r"-?[0-9]+\.[0-9]+")
_NEGATIVE = re.compile(r"-[0-9]+(\.0)?")
_NO_MATCH = frozenset({"none", "null", "nan", "na", "<na>", "n/a", "#n/a", "-1", "-1.0"})


class Respelling(Struct, frozen=True, omit_defaults=True):
    """How a file's ids are read. It is part of a run's rule."""

    floats: bool = False  # whether 10.0 is 10
    kept: tuple[str, ...] = ()  # ids that exist with their .0
    no_match: tuple[str, ...] = ()

    def __call__(self, name: str) -> str | None:
        if name in self.no_match:
            return None
        return name[:-2] if self.floats and name not in self.kept and _FLOAT.fullmatch(name) else name

    def __bool__(self) -> bool:
        return self.floats or bool(self.no_match)

    @property
    def rule(self) -> Rule:
        return {"respelling": msgspec.json.decode(msgspec.json.encode(self))} if self else {}

    @classmethod
    def of_rule(cls, rule: Rule) -> Respelling:
        return msgspec.convert(rule.get("respelling", {}), cls)

    @classmethod
    def for_run(cls, suspects: Collection[str], known: Collection[str]) -> Respelling:
        """Reads the `suspects` of a run or an edit against the ids that the truth has."""
        unknown = [name for name in suspects if name not in known]
        no_match = sorted(
            name for name in unknown if name.lower() in _NO_MATCH and name.removesuffix(".0") not in known
        )
        floats = [name for name in unknown if _FLOAT.fullmatch(name) and name not in no_match]
        if not floats or (not any(name[:-2] in known for name in floats) and any(map(_DECIMAL.fullmatch, known))):
            return cls(no_match=tuple(no_match))
        return cls(True, tuple(sorted(name for name in suspects if name in known)), tuple(no_match))

    @classmethod
    def for_truth(cls, given: Collection[str], known: Collection[str], *, has_no_match: bool) -> Respelling:
        """Reads a truth's own ids. A column of floats has nothing else, unless `known` shows what is meant."""
        found = cls.for_run(suspects(given, has_no_match=has_no_match), known)
        others = [name for name in given if name not in found.no_match]
        is_signed = any(map(_NEGATIVE.fullmatch, others))
        floats = all(map(_FLOAT.fullmatch, others)) or any(
            name[:-2] in known for name in filter(_FLOAT.fullmatch, others)
        )
        no_match = tuple(name for name in found.no_match if not (is_signed and name[0] == "-"))
        return cls(found.floats and floats, found.kept, no_match)


def suspects(names: Iterable[str | None], *, has_no_match: bool) -> set[str]:
    """Picks out the ids that may stand for something else."""
    return {
        name
        for name in names
        if name and ((name.endswith(".0") and _FLOAT.fullmatch(name)) or (has_no_match and name.lower() in _NO_MATCH))
        if has_no_match or name != "-1.0"
    }
