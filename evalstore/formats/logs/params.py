"""Turns a harness's settings into run parameters, without the secrets that people pass among them."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping

from evalstore import redaction
from evalstore.formats.cells import clean, parse_boolean

_LONGEST_VALUE = 200

_URL_QUERY = re.compile(r"(://[^\s?\"']*+)\?[^\s\"']+")
_ARGUMENT = re.compile(r"\s*[\w.-]+\s*=")


def params_of(settings: Mapping[str, object]) -> dict[str, str]:
    """Flattens settings to text parameters, with dots in nested names, and without secret or empty ones."""
    params: dict[str, str] = {}
    for name, value in settings.items():
        if value is None or value in ("", [], {}) or redaction.may_name_a_secret(name):
            continue
        if isinstance(value, dict):
            params |= {f"{without_secrets(name)}.{inner}": text for inner, text in params_of(value).items()}
        else:
            safe = _redacted(value)
            text = safe if isinstance(safe, str) else json.dumps(safe, ensure_ascii=False, sort_keys=True)
            params[without_secrets(name)] = _shortened(redaction.parameter(name, clean(text)))
    return params


def split_arguments(arguments: str | Mapping[str, object] | None) -> dict[str, object]:
    """Reads `a=b,c=d`, typing values as newer harnesses do, so that both spellings give the same parameters."""
    if not isinstance(arguments, str):
        return dict(arguments or {})
    pieces: list[list[str]] = []
    depth = 0
    for piece in arguments.split(","):
        if depth <= 0 and _ARGUMENT.match(piece):
            pieces.append([piece])
        elif pieces and piece:
            pieces[-1].append(piece)
        depth += piece.count("{") + piece.count("[") - piece.count("}") - piece.count("]")
    pairs = (",".join(parts).partition("=") for parts in pieces)
    return {name.strip(): _typed(value.strip()) for name, _, value in pairs}


def without_secrets(text: str) -> str:
    """Hides secrets. Nobody chose a log's settings for the store, so whatever could be one goes: here URLs' queries."""
    return redaction.without_secrets(_URL_QUERY.sub(r"\1", clean(text)))


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted(inner) for key, inner in value.items() if not redaction.may_name_a_secret(key)}
    if isinstance(value, list):
        return [_redacted(inner) for inner in value]
    return without_secrets(value) if isinstance(value, str) else value


def _typed(text: str) -> object:
    boolean = parse_boolean(text)
    return text if boolean is None and text.lower() != "none" else boolean


def _shortened(text: str) -> str:
    """Cuts a long value, such as a chat template, and adds a digest so that a change in it still shows."""
    if len(text) <= _LONGEST_VALUE:
        return text
    return f"{text[:60]}… sha256:{hashlib.sha256(text.encode()).hexdigest()[:12]}"
