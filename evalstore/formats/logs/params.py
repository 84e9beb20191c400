"""Turns a harness's settings into run parameters, without the secrets that people pass among them."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping

from evalstore.formats.cells import clean, parse_boolean

_HIDDEN = "[hidden]"
_LONGEST_VALUE = 200

_SECRET_NAME = re.compile(
    r"secret|passw|passphrase|credential|authorization|authentication|bearer|cookie|connection_?string"
    r"|(api|access|private|subscription)_?key|(^|_)(auth|oauth|headers?|pwd|pass|pat|jwt|creds|sig|signature)$"
    r"|(^|_)auth_|(^|_)keys?(_\d+)?$|(access|api|auth)_?tokens?"
)
_TOKEN_NAME = re.compile(r"token(_\d+|_value|_string)?$")
_TEXT_TOKEN_NAME = re.compile(r"(^|_)(bos|eos|eot|pad|unk|sep|cls|mask|start|end|stop|prefix|think|per|max)_token$")

_URL_LOGIN = re.compile(r"(?<=://)(?:[^/\s]*|[^/\s:]*:(?!\d+/)\S*?)@")
_URL_QUERY = re.compile(r"(://[^\s?\"']*+)\?[^\s\"']+")
_KNOWN_KEY = re.compile(
    r"\b(?:sk-[\w-]{16,}|(?:hf|gsk|gh[pousr])_[A-Za-z0-9]{20,}|AKIA[A-Z0-9]{16}|AIza[\w-]{30,}"
    r"|eyJ[\w-]{8,}+\.[\w-]+\.[\w-]+)"
)
_AUTH_SCHEME = re.compile(r"(?i)\bbearer\s+[\w.~+/=-]+")
_NAME_BEFORE_VALUE = re.compile(r"""(?<![\w-])(?:(--[\w-]++)[ =]+|([\w-]++)(?:\s*=|:\s|\\?["']\s*:)\s*)""")
_VALUE = re.compile(r"""\{[^}]*\}?|\[[^\]]*\]?|"[^"]*"?|'[^']*'?|(?i:basic |token )?[^\s,;&]+""")
_FLAG = re.compile(r"--[\w-]+")
_ARGUMENT = re.compile(r"\s*[\w.-]+\s*=")


def params_of(settings: Mapping[str, object]) -> dict[str, str]:
    """Flattens settings to text parameters, with dots in nested names, and without secret or empty ones."""
    params: dict[str, str] = {}
    for name, value in settings.items():
        if value is None or value in ("", [], {}) or _is_secret(name):
            continue
        if isinstance(value, dict):
            params |= {f"{without_secrets(name)}.{inner}": text for inner, text in params_of(value).items()}
        else:
            safe = _redacted(value)
            text = safe if isinstance(safe, str) else json.dumps(safe, ensure_ascii=False, sort_keys=True)
            params[without_secrets(name)] = _shortened(clean(text))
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
    """Hides URL logins and queries, well-known kinds of key, and values that follow a secret's name."""
    text = _URL_QUERY.sub(r"\1", _URL_LOGIN.sub("", clean(text)))
    text = _AUTH_SCHEME.sub(_HIDDEN, _KNOWN_KEY.sub(_HIDDEN, text))
    kept: list[str] = []
    done = 0
    for name in _NAME_BEFORE_VALUE.finditer(text):
        if name.start() >= done and _is_secret(name[1] or name[2]) and (value := _VALUE.match(text, name.end())):
            kept += [text[done : name.end()], _HIDDEN]
            done = value.end()
    return "".join([*kept, text[done:]])


def _is_secret(name: str) -> bool:
    words = re.sub(r"[^a-z0-9]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")
    return bool(_SECRET_NAME.search(words) or (_TOKEN_NAME.search(words) and not _TEXT_TOKEN_NAME.search(words)))


def _redacted(value: object) -> object:
    if isinstance(value, dict):
        return {name: _redacted(inner) for name, inner in value.items() if not _is_secret(name)}
    if isinstance(value, list):
        flags = [isinstance(inner, str) and bool(_FLAG.fullmatch(inner)) and _is_secret(inner) for inner in value]
        return [_HIDDEN if hide else _redacted(inner) for hide, inner in zip([False, *flags], value, strict=False)]
    return without_secrets(value) if isinstance(value, str) else value


def _typed(text: str) -> object:
    boolean = parse_boolean(text)
    return text if boolean is None and text.lower() != "none" else boolean


def _shortened(text: str) -> str:
    """Cuts a long value, such as a chat template, and adds a digest so that a change in it still shows."""
    if len(text) <= _LONGEST_VALUE:
        return text
    return f"{text[:60]}… sha256:{hashlib.sha256(text.encode()).hexdigest()[:12]}"
