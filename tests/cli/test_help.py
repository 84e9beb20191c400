"""The help, and the reference that is made from it."""

import shlex
import subprocess
import sys
from itertools import takewhile

import pytest

import evalstore
from cli.reference import COMMANDS, PAGE, current_page, help_of
from evalstore_cli import app


def test_the_reference_is_current():
    assert PAGE.read_text(encoding="utf-8") == current_page(), "Run `make docs`."


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_is_documented(name):
    assert f"\n### {name}\n" in PAGE.read_text(encoding="utf-8")
    assert all(parameter.help or parameter.hidden for parameter in COMMANDS[name].params)


@pytest.mark.parametrize("name", ["", *COMMANDS])
def test_every_help_has_examples_that_parse(name, monkeypatch):
    monkeypatch.setattr(app, "_run", lambda *arguments, **values: 99)
    examples = help_of(name).partition("Examples:\n")[2].splitlines()
    assert examples
    for example in examples:
        program, *words = takewhile(lambda word: word not in ("<", ">", "|"), shlex.split(example))
        assert program == "evalstore"
        assert " ".join(words).startswith(name)
        assert app.invoke(words) == 99


def test_help_fits_80_columns(cli):
    lines = [line for name in ["", *COMMANDS] for line in cli(f"{name} --help").out.splitlines()]
    assert [line for line in lines if len(line) > 80] == []


def test_version(cli):
    assert cli("--version").out == f"evalstore {evalstore.__version__}\n"


def imported_by(*arguments):
    code = "import sys; from evalstore_cli.main import run; assert not run(sys.argv[1:]); print('\\n', *sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    return {name.partition(".")[0] for name in done.stdout.splitlines()[-1].split()}


@pytest.mark.parametrize("line", ["--help", "--version", "truth add --help"])
def test_help_imports_no_database_library(line):
    assert not imported_by(*line.split()) & {"sqlalchemy", "duckdb", "psycopg", "alembic", "numpy"}


def test_a_leaderboard_imports_nothing_heavy(demo):
    imported = imported_by("leaderboard", "demo-exam", "--limit", "3", "--metric", "accuracy", "--format", "json")
    assert "duckdb" in imported
    assert not imported & {"pydantic", "rich", "scipy", "alembic", "matplotlib"}
