"""Finds a user's metric function, and tells when its definition has changed."""

from __future__ import annotations

import ast
import importlib
import inspect
import os
import re
import sys
import textwrap
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import partial
from hashlib import blake2b
from types import CodeType, FunctionType, MethodType

from evalstore.custom import PythonMetric
from evalstore.errors import InputError

_PLAIN_VALUES = (type(None), int, float, complex, str, bytes, Decimal, Fraction, range)


def load(reference: str) -> object:
    """Imports `module:function`, looking in the working folder first."""
    module, _, name = reference.partition(":")
    sys.path.insert(0, folder := os.getcwd())  # noqa: PTH109
    try:
        return getattr(importlib.import_module(module.removesuffix(".py")), name)
    except Exception as error:
        raise InputError(f"Cannot load the metric {reference!r}: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(folder)


def digest(metric: PythonMetric) -> str:
    """Covers the function, and the helpers and constants that it reaches, apart from installed libraries."""
    parts = [repr(metric.version), repr(metric.lower_is_better)]
    # The metric's own code counts even where it is installed as a library.
    function = metric.function
    parts += (
        _describe_function(function, {id(function)})
        if isinstance(function, FunctionType)
        else _describe(function, set())
    )
    return blake2b("\n".join(parts).encode(errors="backslashreplace"), digest_size=16).hexdigest()


def _describe(value: object, seen: set[int]) -> Iterator[str]:
    if isinstance(value, _PLAIN_VALUES):
        yield repr(value)
    elif isinstance(value, re.Pattern):
        yield repr((value.pattern, value.flags))
    elif isinstance(value, tuple):
        yield "(" + ", ".join(part for member in value for part in _describe(member, seen)) + ")"
    elif id(value) not in seen:
        seen.add(id(value))
        yield from _describe_once(value, seen)


def _describe_once(value: object, seen: set[int]) -> Iterator[str]:
    if isinstance(value, list | dict):
        yield from _describe(tuple(value.items() if isinstance(value, dict) else value), seen)
    elif isinstance(value, set | frozenset):
        yield from sorted("".join(_describe(member, seen)) for member in value)
    elif isinstance(value, PythonMetric):
        yield from _describe(value.function, seen)
    elif isinstance(value, partial):
        yield from _describe((value.func, value.args, tuple(value.keywords.items())), seen)
    elif isinstance(value, MethodType):
        yield from _describe((value.__func__, value.__self__), seen)
    elif isinstance(value, FunctionType) and _is_users(value):
        yield from _describe_function(value, seen)
    elif hasattr(value, "__wrapped__"):
        yield from _describe(value.__wrapped__, seen)
    elif isinstance(value, type) and _is_users(value):
        yield from _describe(tuple(item for item in vars(value).items() if item[0] != "__firstlineno__"), seen)
    elif not inspect.ismodule(value) and _is_users(type(value)):
        yield from _describe((type(value), tuple(getattr(value, "__dict__", {}).items())), seen)
    else:
        # A library's object: only its plain settings, such as a scorer's list of measures.
        settings = {} if inspect.ismodule(value) or callable(value) else getattr(value, "__dict__", {})
        yield getattr(value, "__name__", type(value).__name__)
        yield from _describe(tuple(item for item in settings.items() if not item[0].startswith("_")), seen)


def _describe_function(function: FunctionType, seen: set[int]) -> Iterator[str]:
    codes = list(_code_objects(function.__code__))
    try:
        # The syntax tree ignores comments and layout, and unlike bytecode it outlives a Python upgrade.
        yield ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except (OSError, SyntaxError):
        yield from (repr((code.co_code, code.co_names)) for code in codes)
    # A file may have been edited since it was imported, so what runs is described too.
    constants = [constant for code in codes for constant in code.co_consts if isinstance(constant, float | str)]
    yield repr(sorted({repr(constant) for constant in constants if "<locals>" not in str(constant)}))
    reached = inspect.getclosurevars(function).nonlocals
    yield from _describe((function.__defaults__, function.__kwdefaults__, tuple(reached.items())), seen)
    names = sorted({name for code in codes for name in code.co_names})
    for name in names:
        if name in function.__globals__:
            found = function.__globals__[name]
            yield from _describe((name, found), seen)
            if inspect.ismodule(found) and _is_users(found):
                yield from _describe(tuple(vars(found)[member] for member in names if member in vars(found)), seen)


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _is_users(value: object) -> bool:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or ""
    if name.partition(".")[0] in (*sys.stdlib_module_names, "evalstore"):
        return False
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    return "site-packages" not in path and "dist-packages" not in path
