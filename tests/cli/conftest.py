"""Runs the real command line, in this process where a test does not need another."""

import io
import json
import shlex
import shutil
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from evalstore_cli.main import run


class Ended(NamedTuple):
    status: int
    out: str
    err: str


class Stream(io.TextIOWrapper):
    def __init__(self, encoding, terminal):
        super().__init__(io.BytesIO(), encoding, newline="")
        self.terminal = terminal

    def isatty(self):
        return self.terminal

    def written(self):
        self.flush()
        return self.buffer.getvalue().decode()


def call(line, *, terminal=False, encoding="utf-8"):
    out, err = Stream(encoding, terminal), Stream(encoding, terminal)
    with redirect_stdout(out), redirect_stderr(err):
        status = run(shlex.split(line) if isinstance(line, str) else line)
    return Ended(status, out.written(), err.written())


class Shell:
    """A user's terminal, 80 columns wide, in an empty folder."""

    program = (sys.executable, "-m", "evalstore_cli")

    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch

    def __call__(self, line, status=0, *, stdin="", **screen):
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        ended = call(line, **screen)
        assert ended.status == status, ended.err
        return ended

    def rows(self, line, status=0):
        return json.loads(self(f"{line} --format json", status).out)

    def write(self, name, content):
        text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
        Path(name).write_text(text, encoding="utf-8", newline="")


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("EVALSTORE_DB", "EVALSTORE_WAIT", "EVALSTORE_DEBUG"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("NO_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    return Shell(monkeypatch)


@pytest.fixture(scope="session")
def demo_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "demo.duckdb"
    ended = call(["demo", "--db", str(path)])
    assert ended.status == 0, ended.err
    return path


@pytest.fixture
def demo(cli, demo_file):
    """The shell, with a copy of the demo's store as its default one."""
    shutil.copy(demo_file, "evalstore.duckdb")
    return cli
