"""Finds the command that a command line names. Only that command is imported and built."""

from __future__ import annotations

import re
from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module

import typer

import evalstore
from evalstore_cli import status
from evalstore_cli.command import Function, build
from evalstore_cli.output.screen import Screen

# Each command's `module:function` in `evalstore_cli.commands`, under its heading in the help.
SECTIONS = {
    "Start here": {
        "demo": "demo:demo",
        "score": "score:score",
    },
    "Ground truth": {
        "truth add": "truth:add",
        "truth edit": "truth:edit",
        "truth list": "truth:list_",
        "truth export": "truth:export",
        "truth groups": "truth:groups",
        "truth diff": "truth:diff",
        "truth impact": "truth:impact",
        "truth suspects": "truth:suspects",
    },
    "Runs": {
        "ingest": "runs:ingest",
        "import": "runs:import_",
        "runs": "runs:runs",
        "annotate": "runs:annotate",
        "retract": "runs:retract",
    },
    "Results": {
        "leaderboard": "results:leaderboard",
        "show": "results:show",
        "items": "results:items",
        "history": "results:history",
        "compare": "comparisons:compare",
        "gate": "comparisons:gate",
        "sql": "sql:sql",
        "report": "report:report",
    },
    "Metrics": {
        "metrics": "metrics:metrics",
        "metrics add": "metrics:add",
        "rescore": "metrics:rescore",
    },
    "The store": {
        "datasets": "datasets:datasets",
        "rename": "datasets:rename",
        "check": "upkeep:check",
        "upgrade": "upkeep:upgrade",
        "export": "upkeep:export",
        "copy": "upkeep:copy",
        "purge": "upkeep:purge",
    },
}
COMMANDS = {name: place for commands in SECTIONS.values() for name, place in commands.items()}

_SHARED_OPTIONS = ("--db", "--format", "--wait")
_SQL_COMMENT = re.compile(r"--[^=]*\s")


def dispatch(arguments: Sequence[str]) -> int:
    """Runs a command and returns its exit status. Errors are raised."""
    name, shared, rest = split(arguments)
    if name not in COMMANDS:
        return _without_a_command(name, rest)
    if name == "sql":
        # A query that opens with a comment would be taken for an option.
        rest = [f" {word}" if _SQL_COMMENT.match(word) else word for word in rest]
    command = build(name, load(name))
    try:
        with command.make_context(f"evalstore {name}", [*shared, *rest]) as context:
            return command.invoke(context) or status.DONE
    except typer.Exit as ending:
        return ending.exit_code
    except typer.TyperException as error:
        raise evalstore.InputError(f"{error.format_message()}\nTry 'evalstore {name} --help'.") from None


def split(arguments: Sequence[str]) -> tuple[str, list[str], list[str]]:
    """Returns the words that lead to a command, the shared options before or between them, and the rest."""
    name, shared, rest = "", list[str](), list(arguments)
    while rest and _names_under(name):
        longer = f"{name} {rest[0]}".lstrip()
        if rest[0].partition("=")[0] in _SHARED_OPTIONS:
            length = 1 if "=" in rest[0] else 2
            shared, rest = shared + rest[:length], rest[length:]
        elif longer in COMMANDS or (rest[0] and _names_under(longer)):
            name, rest = longer, rest[1:]
        else:
            break
    return name, shared, rest


def load(name: str) -> Function:
    module, _, attribute = COMMANDS[name].partition(":")
    function: Function = getattr(import_module(f"evalstore_cli.commands.{module}"), attribute)
    return function


def _names_under(group: str) -> list[str]:
    return [name for name in COMMANDS if not group or name.startswith(f"{group} ")]


def _without_a_command(group: str, rest: list[str]) -> int:
    if rest[:1] == ["--version"]:
        Screen.out().print(f"evalstore {evalstore.__version__}")
        return status.DONE
    if rest and rest[0] not in ("--help", "-h"):
        raise _unknown(group, rest[0])
    from evalstore_cli import help

    names = _names_under(group)
    sections = {
        heading: {name: load(name) for name in commands if name in names} for heading, commands in SECTIONS.items()
    }
    screen = Screen.out() if rest else Screen.err()
    screen.print(*help.overview(group, sections, screen))
    return status.DONE if rest else status.BAD_INPUT


def _unknown(group: str, word: str) -> evalstore.InputError:
    advice = f"Try '{' '.join(['evalstore', *group.split(), '--help'])}'."
    if word.startswith("-"):
        return evalstore.InputError(f"No such option here: {word.partition('=')[0]}\n{advice}")
    name = f"{group} {word}".lstrip()
    words = {candidate.removeprefix(f"{group} "): candidate for candidate in _names_under(group)}
    nearest = [known for known in COMMANDS if known.endswith(f" {word}")]
    nearest = nearest or [words[match] for match in get_close_matches(word, words)]
    hint = f" Did you mean {' or '.join(map(repr, nearest))}?" if nearest else ""
    return evalstore.InputError(f"Unknown command {name!r}.{hint}\n{advice}")
