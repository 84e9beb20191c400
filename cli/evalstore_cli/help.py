"""The text of `--help`, laid out here so that the reference in the docs does not change with Typer's version."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from textwrap import wrap
from typing import Any

from evalstore_cli.output.screen import Screen

_WIDEST = 100
_LONGEST_TERM = 27

_ABOUT = "Keep every prediction, fix labels without losing history, and learn whether a difference is real."
_SHARED = {
    "--db PATH|URL": "The store. Default: $EVALSTORE_DB, else ./evalstore.duckdb.",
    "--format FORMAT": "table, json, csv or markdown.",
    "--wait SECONDS": "The wait for a lock. Default: $EVALSTORE_WAIT, else 60.",
    "--version": "Print the version.",
    "--help, -h": "Print this, or after a command its options and examples.",
}
_FIRST_STEPS = [
    "evalstore demo",
    "evalstore truth add squad dev-v2.0.json",
    "evalstore ingest squad predictions.json --model reader",
    "evalstore leaderboard squad",
]
_SHARED_IN_BRIEF = "Every command takes --db, --format and --wait: see 'evalstore --help'."


def page(name: str, function: Callable[..., object], parameters: Sequence[Any], screen: Screen) -> list[str]:
    """A command's help, from its docstring and Typer's parameters."""
    paragraphs, examples = _parts(function)
    arguments = [parameter for parameter in parameters if parameter.param_type_name == "argument"]
    options = [
        (" ".join(filter(None, [", ".join(option.opts), option.metavar])), option.help)
        for option in parameters
        if option.param_type_name == "option" and not option.hidden
    ]
    usage = [argument.metavar if argument.required else f"[{argument.metavar}]" for argument in arguments]
    return [
        " ".join([screen.styled("Usage:", "bold"), "evalstore", name, *usage, "[OPTIONS]"]),
        *_prose(paragraphs, screen),
        *_terms("Arguments", [(argument.metavar, argument.help) for argument in arguments], screen),
        *_terms("Options", options, screen),
        *_prose([_SHARED_IN_BRIEF], screen),
        *_examples(examples, screen),
    ]


def overview(group: str, sections: Mapping[str, Mapping[str, Callable[..., object]]], screen: Screen) -> list[str]:
    """The help of the program, or of a group of commands such as `truth`."""
    parts = {name: _parts(function) for commands in sections.values() for name, function in commands.items()}
    lines = [" ".join([screen.styled("Usage:", "bold"), "evalstore", *group.split(), "COMMAND [OPTIONS]"])]
    lines += _prose([] if group else [_ABOUT], screen)
    longest = max(map(len, parts))
    for heading, commands in sections.items():
        lines += _terms(heading, [(name.ljust(longest), parts[name][0][0]) for name in commands], screen)
    if group:
        first_of_each = [examples[0] for _, examples in parts.values()]
        return lines + _prose([_SHARED_IN_BRIEF], screen) + _examples(first_of_each[:3], screen)
    return (
        lines
        + _terms("Options, before or after the command", _SHARED.items(), screen)
        + _examples(_FIRST_STEPS, screen)
    )


def _parts(function: Callable[..., object]) -> tuple[list[str], list[str]]:
    """A docstring's paragraphs, and the lines under its `Examples:`."""
    prose, _, examples = (inspect.getdoc(function) or "").partition("Examples:\n")
    paragraphs = [" ".join(paragraph.split()) for paragraph in prose.strip().split("\n\n")]
    return paragraphs, [line.removeprefix("    ") for line in examples.splitlines()]


def _wrapped(text: str, indent: int, screen: Screen) -> list[str]:
    return wrap(text, max(min(screen.width, _WIDEST) - indent, 20), break_on_hyphens=False, break_long_words=False)


def _prose(paragraphs: Iterable[str], screen: Screen) -> list[str]:
    return [line for paragraph in paragraphs for line in ["", *_wrapped(paragraph, 0, screen)]]


def _terms(heading: str, terms: Iterable[tuple[str, str]], screen: Screen) -> list[str]:
    meanings = dict(terms)
    if not meanings:
        return []
    indent = min(max(map(len, meanings)), _LONGEST_TERM) + 4
    lines = ["", screen.styled(f"{heading}:", "bold")]
    for term, meaning in meanings.items():
        first, *more = _wrapped(meaning, indent, screen)
        if len(term) + 4 > indent:
            first, more = "", [first, *more]
        lines.append(f"  {screen.styled(term, 'cyan')}{' ' * (indent - len(term) - 2)}{first}".rstrip())
        lines += [" " * indent + line for line in more]
    return lines


def _examples(examples: Iterable[str], screen: Screen) -> list[str]:
    return ["", screen.styled("Examples:", "bold"), *(f"  {line}" for line in examples)]
