"""The rules that take an answer from a text. None of them guesses: nothing found is None."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from evalstore.errors import InputError

# The modules that read responses compile many patterns, so the functions that need them import them.
from evalstore.text import json_values, latex, numbers
from evalstore.text.options import named_by

if TYPE_CHECKING:
    import regex

# Raise this when the results change. `upgrade` then derives the stored answers again.
REVISION = 2
RULES = ("auto", "number", "boxed", "list", "json:KEY", "tag:NAME", "first:REGEX", "last:REGEX")

_PATTERN_SECONDS = 2.0
_MOST_REPEATS = 1_000_000


def checked_rule(option: str, rule: str) -> str:
    """Gives a rule as it is stored, or raises an error that names the option."""
    kind, colon, argument = rule.partition(":")
    kind = kind.strip().lower()
    usage = next((known for known in RULES if known.partition(":")[0] == kind), None)
    if usage is None:
        raise InputError(f"{option}: unknown rule {rule!r}. The rules are {', '.join(RULES)}.")
    if kind in ("json", "tag"):
        argument = argument.strip().strip("<>" if kind == "tag" else "")
    if bool(argument) != (":" in usage) or (colon and not argument):
        raise InputError(f"{option}: write the rule {rule!r} as {usage}.")
    if kind in ("first", "last"):
        try:
            _compiled(argument)
        except ValueError as error:
            raise InputError(f"{option}: {argument!r} is not a usable regular expression: {error}.") from None
    return kind + colon + argument


def answer_in(response: str, normalizer: str | None, rule: str = "auto", stops: Sequence[str] = ()) -> str | None:
    """Finds the free answer that a response gives."""
    return extract(rule, _graded(response, rule, stops), normalizer)


def choice_in(
    response: str, options: Sequence[str] | None, rule: str = "auto", stops: Sequence[str] = ()
) -> int | None:
    """Finds the option that a response chooses. Its letter may lie beyond the options."""
    from evalstore.text import choices

    text = _graded(response, rule, stops)
    if rule != "auto":
        text = extract(rule, text) or ""
        if text and (named := named_by(text, options) or named_by(text := latex.unstyled(text), options)):
            return named[0]
    return choices.chosen_option(text, options)


def choices_in(response: str, options: Sequence[str] | None, rule: str, stops: Sequence[str]) -> list[int]:
    """Finds the options of a response that chooses several. It gives none for one that chooses a single option."""
    from evalstore.text import lists

    text = _graded(response, rule, stops)
    return lists.chosen_options(text if rule == "auto" else extract(rule, text) or "", options)


def names_in(response: str, rule: str, stops: Sequence[str]) -> list[str]:
    """Finds the names that a response lists. Another rule than `list` first picks out the part that holds them."""
    from evalstore.text import lists

    if rule in ("auto", "list"):
        return lists.listed_names(_graded(response, "auto", stops))
    kind, _, key = rule.partition(":")
    text = _graded(response, rule, stops)
    return (kind == "json" and lists.json_names(text, key)) or lists.listed_names(extract(rule, text) or "")


def _graded(response: str, rule: str, stops: Sequence[str]) -> str:
    from evalstore.text import responses

    text = responses.graded(response, stops)
    return responses.own_turn(text) if rule == "auto" else text


def extract(rule: str, text: str, normalizer: str | None = None) -> str | None:
    """Takes the answer from a text by a checked rule. Only `auto` depends on the normaliser."""
    from evalstore.text import answers, lists

    kind, _, argument = rule.partition(":")
    match kind:
        case "auto":
            found = answers.free_answer(text, normalizer)
        case "number":
            found = numbers.last_in(text)
        case "boxed":
            found = latex.last_box(text)
        case "list":
            found = next(iter(lists.listed_names(text)), None)
        case "json":
            found = json_values.value_of(argument, text)
        case "tag":
            found = _tagged(text, argument)
        case _:
            found = _matched(text, argument, is_last=kind == "last")
    return (found or "").strip() or None


def _tagged(text: str, name: str) -> str | None:
    found = list(re.finditer(rf"(?i)<(/?){re.escape(name)}(?:\s[^<>]{{0,200}})?>", text))
    pairs = [(opening, closing) for opening, closing in pairwise(found) if closing[1] and not opening[1]]
    return text[pairs[-1][0].end() : pairs[-1][1].start()] if pairs else None


@cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    import regex

    # The library unrolls counted repeats as it compiles, which no timeout covers.
    if math.prod(int(count) or 1 for count in re.findall(r"(?<!\\[pPNx])\{(\d+)", pattern)) > _MOST_REPEATS:
        raise ValueError("its counted repeats are too large")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, KeyError) as error:
        raise ValueError(str(error)) from None


def _matched(text: str, pattern: str, *, is_last: bool) -> str | None:
    found = None
    try:
        for found in _compiled(pattern).finditer(text, timeout=_PATTERN_SECONDS):  # noqa: B007
            if not is_last:
                break
    except (TimeoutError, MemoryError):
        # To call the response invalid would make the figure depend on the machine's speed.
        raise InputError(
            f"The pattern {pattern!r} of --extract or --extract-gold took more than {_PATTERN_SECONDS:g} seconds on "
            f"a text that begins {text[:40]!r}. Write it without nested or overlapping repeats."
        ) from None
    if found is None:
        return None
    return next((group for group in found.groups() if group is not None), None) if found.re.groups else found[0]
