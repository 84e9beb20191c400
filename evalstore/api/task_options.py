"""Checks the options that only one task takes, for the methods that add truth and runs."""

from __future__ import annotations

import csv
import math
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from evalstore import arguments, formats
from evalstore.errors import InputError
from evalstore.records import ReadOptions
from evalstore.tasks.synonyms import read_synonyms


def with_options(read: ReadOptions, options: str | Iterable[str] | None) -> ReadOptions:
    """Adds the options of every item. One text is a line of CSV."""
    if options is None:
        return read
    if isinstance(options, str):
        options = next(csv.reader([arguments.text("--options", options).replace("\n", " ")], skipinitialspace=True), [])
    texts = tuple(arguments.name("An option of --options", str(text)).strip() for text in options)
    if len(texts) < 2 or len(set(texts)) < len(texts):
        raise InputError("--options takes two or more different texts, with commas between them: yes,no,maybe.")
    return replace(read, options=texts)


def with_decision(read: ReadOptions, threshold: float | None, top: int | None) -> ReadOptions:
    """Adds the rule that makes a matcher's answer of its candidates."""
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"--threshold must be a finite number, not {threshold}.")
    return replace(
        read, threshold=None if threshold is None else float(threshold), top=arguments.positive("--top", top)
    )


def named_settings(encoding: str | None, synonyms: object, **settings: Any) -> dict[str, Any]:
    """Gives the settings that were named, with the groups of a file of synonyms in its place."""
    if isinstance(synonyms, str) and synonyms.lower() == "none":
        synonyms = ()
    elif synonyms is not None:
        synonyms = read_synonyms(formats.as_source(synonyms), encoding)
    return settings | {"synonyms": synonyms}
