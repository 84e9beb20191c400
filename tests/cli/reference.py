"""Writes the reference in docs/commands.md from each command's --help. `make docs` runs this file."""

import io
import os
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from evalstore_cli.app import build, invoke

PAGE = Path(__file__).parents[2] / "docs" / "commands.md"
MARK = "<!-- `make docs` writes everything below from --help. -->"


def _commands(group, path=()):
    for name, command in getattr(group, "commands", {}).items():
        if name.islower():
            yield " ".join([*path, name]), command
            yield from _commands(command, (*path, name))


COMMANDS = dict(_commands(build()))


def help_of(name):
    with patch.dict(os.environ, COLUMNS="100"), redirect_stdout(io.StringIO()) as out:
        invoke([*name.split(), "--help"])
    return out.getvalue()


def current_page():
    written, mark, _ = PAGE.read_text(encoding="utf-8").partition(MARK)
    contents = " · ".join(f"[{name}](#{name.replace(' ', '-')})" for name in COMMANDS)
    commands = "".join(f"\n### {name}\n\n```text\n{help_of(name)}```\n" for name in COMMANDS)
    return f"{written}{mark}\n\n{contents}\n\n```text\n{help_of('')}```\n{commands}"


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
