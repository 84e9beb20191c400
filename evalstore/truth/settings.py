"""Settles a version's settings: those that are named, else inherited, else suggested by the labels."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from shlex import quote
from typing import Any

import msgspec
from msgspec.structs import asdict

from evalstore import arguments
from evalstore.errors import InputError, counted
from evalstore.records import Settings, Truth
from evalstore.tasks import TASKS, require_options
from evalstore.text.extraction import checked_rule

_NEW = {"edition": 2}


def settings_for(truth: Truth, inherited: Settings | None, named: Mapping[str, Any]) -> tuple[Settings, list[str]]:
    """Gives the settings, and a note of those that the labels suggested. None in `named` stands for not named."""
    task = TASKS[truth.task]
    given = {name: _stored_form(name, value) for name, value in named.items() if value not in (None, "")}
    require_options(task, **given)
    suggested = {} if inherited else task.suggest_settings(truth, given)
    chosen = {name: value for name, value in suggested.items() if name not in given and name not in truth.settings}
    base = asdict(inherited) if inherited else asdict(task.default_settings) | _NEW | chosen | truth.settings
    try:
        settings = task.checked_settings(msgspec.convert(base | given, Settings, strict=False))
    except msgspec.ValidationError as error:
        raise InputError(f"A setting has a value of the wrong kind: {error}.") from None
    settings = task.implied_settings(truth, settings)
    task.check_truth(truth, settings)
    options = " ".join(f"{option_of(name)} {setting_text(value)}" for name, value in chosen.items())
    return settings, [f"From the gold answers, chose {options}."] if chosen else []


def _stored_form(name: str, value: Any) -> Any:
    if name in ("stop", "abstain"):
        texts: Iterable[str] = [value] if isinstance(value, str) else value
        return tuple(sorted({arguments.text(f"A --{name} text", text) for text in texts} - {"none", ""}))
    if name == "extract_gold" and value.lower() == "none":
        return None
    return checked_rule(option_of(name), arguments.text("A rule", value)) if name.startswith("extract") else value


def option_of(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def setting_text(value: object) -> str:
    """Writes a setting's value as it would be typed in a shell."""
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, tuple) and value and isinstance(value[0], tuple):
        return f"{counted(len(value), 'group')} of {sum(map(len, value)):,} names"
    if isinstance(value, tuple) and value:
        return " and ".join(map(setting_text, value))
    return quote("none" if value in (None, ()) else str(value))
