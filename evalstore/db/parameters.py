"""Writes the parameters of a user's query into it as constants, which read alike on every engine."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from datetime import date, datetime

import regex

from evalstore import arguments
from evalstore.errors import InputError

# Whatever is matched before `place` is quoted or a comment, and holds no placeholder.
_TOKEN = regex.compile(
    r"""--[^\n\r]*|(?<comment>/\*(?:[^*/]++|(?&comment)|\*(?!/)|/(?!\*))*+(?:\*/|\Z))
    |[eE]'(?:[^'\\]|\\.|''|'(?:\s|--[^\n\r]*+)*[\n\r]\s*')*+'?|'[^']*+'?|"[^"]*+"?
    |(?<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)|\w[\w$]*+:*|::
    |(?<place>\?|[:$](?<name>[^\W\d]\w*))""",
    regex.VERBOSE | regex.DOTALL,
)


def filled_in(query: str, params: Sequence[object] | Mapping[str, object]) -> str:
    """Replaces each `?` with the next value of a sequence, or each `:name` or `$name` with a mapping's."""
    if isinstance(params, str | bytes) or not isinstance(params, Sequence | Mapping):
        raise InputError("A query's parameters are a list, for each ?, or a mapping, for each :name.")
    places = 0

    def fill(token: regex.Match[str]) -> str:
        nonlocal places
        if isinstance(params, Mapping) and token["name"]:
            if token["name"] not in params:
                raise InputError(f"The query has {token[0]}, and no parameter of that name was given.")
            return _constant(params[token["name"]])
        if isinstance(params, Sequence) and token["place"] == "?" and (places := places + 1) <= len(params):
            return _constant(params[places - 1])
        return token[0]

    filled = _TOKEN.sub(fill, arguments.text("The query", query))
    if isinstance(params, Sequence) and places != len(params):
        raise InputError(f"The query has {places} of ?, and was given {len(params)} values.")
    return filled


def _constant(value: object) -> str:
    """Writes a value in brackets, so that nothing before it can become a prefix. A list is one for `in`."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | set | frozenset):
        if not value:
            raise InputError("A parameter is an empty list, which SQL cannot write.")
        return f"({', '.join(map(_constant, value))})"
    if value is None or isinstance(value, int):
        return f"({'null' if value is None else str(value).lower()})"
    if isinstance(value, numbers.Real):
        return f"(cast('{float(value)!r}' as double precision))"
    if isinstance(value, date):
        return f"(timestamp '{arguments.moment(value)}')" if isinstance(value, datetime) else f"(date '{value}')"
    return "('" + arguments.text("A parameter that is no number, date or list", value).replace("'", "''") + "')"
