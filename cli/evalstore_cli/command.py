"""Turns a function into a Typer command that also has the options of every command."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

import typer
from typer.core import TyperCommand

from evalstore_cli.invocation import Invocation
from evalstore_cli.output.screen import Screen

# Takes an `Invocation`, then Typer's parameters, and returns an exit status or None. Its docstring is its help.
Function: TypeAlias = Callable[..., int | None]


def build(name: str, function: Function) -> TyperCommand:
    own = list(inspect.signature(function, eval_str=True).parameters.values())[1:]
    shared = list(inspect.signature(Invocation, eval_str=True).parameters.values())

    def callback(**values: Any) -> int | None:
        del values[help_option.name]
        with Invocation(**{option.name: values.pop(option.name) for option in shared}) as invocation:
            return function(invocation, **values)

    def show_help(asked: bool) -> bool:
        if asked:
            from evalstore_cli import help

            screen = Screen.out()
            screen.print(*help.page(name, function, command.params, screen))
            raise typer.Exit
        return asked

    # Typer's own help option would import Pydantic on every run.
    help_flag = Annotated[bool, typer.Option("--help", "-h", callback=show_help, is_eager=True, hidden=True)]
    help_option = inspect.Parameter("wants_help", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=help_flag)
    parameters = [*own, *shared, help_option]
    callback.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    app = typer.Typer(add_completion=False)
    app.command(name, add_help_option=False)(callback)
    command = typer.main.get_command(app)
    assert isinstance(command, TyperCommand)
    for parameter, declared in zip(command.params, parameters, strict=True):
        _convert_plain_values_directly(parameter, get_args(declared.annotation)[0])
    return command


def _convert_plain_values_directly(parameter: Any, annotation: Any) -> None:
    """Typer converts through Pydantic, whose import costs more than reading a leaderboard does.

    Anything but a valid text, number or choice is still left to Typer, and so is every error message.
    """
    kind = get_args(annotation)[0] if get_origin(annotation) in (Union, UnionType) else annotation
    through_typer = parameter.process_value

    def process_value(context: Any, value: Any) -> Any:
        if value is None or value == ():
            return through_typer(context, value) if parameter.required else None
        if kind in (str, list[str]) or (get_origin(kind) is Literal and value in get_args(kind)):
            return value
        if kind in (int, float):
            try:
                return kind(value)
            except ValueError:
                pass
        return through_typer(context, value)

    if parameter.callback is None and parameter.min is None and parameter.max is None:
        parameter.process_value = process_value
