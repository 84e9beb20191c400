"""Chooses the settings of a new QA dataset from its golds."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from evalstore.errors import InputError, counted, some
from evalstore.records import Settings, Truth
from evalstore.text import extraction, latex
from evalstore.text.reading import Reading
from evalstore.text.suggestions import is_mostly_unspaced, suggested_settings

VALUES = ("number", "math")  # the normalisers under which an answer is one value, and no words
_SEPARATORS = re.compile(r"[\s,;/&]+")


def suggest(truth: Truth, named: Mapping[str, Any]) -> dict[str, Any]:
    found = _reading(truth, named)
    # Part of a number earns no credit.
    return found | ({"primary": "em"} if {**found, **truth.settings, **named}.get("normalizer") in VALUES else {})


def implied(truth: Truth, settings: Settings) -> Settings:
    """Lets the usual words abstain, where some question has no answer and no others were named."""
    if settings.abstain is None and settings.edition > 1 and any(item.answers == () for item in truth.items):
        return replace(settings, abstain=("no answer", "unanswerable"))
    return settings


def _reading(truth: Truth, named: Mapping[str, Any]) -> dict[str, Any]:
    golds = [gold.text for item in truth.items for gold in item.answers or ()]
    if "normalizer" in truth.settings:
        if "normalizer" not in named and truth.settings["normalizer"] == "squad" and is_mostly_unspaced(golds):
            raise InputError(
                "Most gold answers are in a script without spaces, where SQuAD's rules give right answers almost no "
                "F1. Name a normaliser: --normalizer standard, mlqa-zh, or squad for the official script's figure."
            )
        return {}
    if rule := named.get("extract_gold"):
        is_boxed = {"normalizer": "math"} if rule == "boxed" else {}
        found = suggested_settings(list(map(Reading(extract_gold=rule).gold, golds))) or is_boxed
    else:
        found = suggested_settings(golds)
    if "normalizer" not in named and golds and all(map(_is_letters, golds)):
        raise InputError(
            f"The gold answers are the letters of options ({some(dict.fromkeys(golds), 4)}). Give --task choice, or "
            "name a --normalizer to score them as free text."
        )
    return found


def _is_letters(gold: str) -> bool:
    """Whether a gold is a capital from A to J, or a set of them such as `A,D` or `AD`."""
    parts = _SEPARATORS.split(gold.strip())
    return all(re.fullmatch("[A-J]+", part) and list(part) == sorted(set(part)) for part in parts)


def check(truth: Truth, settings: Settings) -> None:
    if settings.normalizer == "math":
        latex.require()
    if rule := settings.extract_gold:
        golds = [(item.id, gold.text) for item in truth.items for gold in item.answers or ()]
        missed = [(name, text) for name, text in golds if extraction.extract(rule, text, settings.normalizer) is None]
        # A corrected gold is often the bare answer.
        misses_all = len(missed) == len(golds) > 1
        solutions = [name for name, text in missed if misses_all or "\n" in text.strip() or len(text.split()) > 20]
        if solutions:
            raise InputError(
                f"--extract-gold {rule} finds no answer in the gold of {counted(len(solutions), 'item')}: "
                f"{some(solutions, 3)}. Give another rule, or none."
            )
