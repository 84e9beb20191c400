"""The command that fills a store with made-up examples, and walks through them."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from evalstore_cli import examples
from evalstore_cli.dispatch import dispatch
from evalstore_cli.invocation import Invocation
from evalstore_cli.layouts import listings
from evalstore_cli.output import text
from evalstore_cli.output.screen import Screen

_OPENING = "Everything here is a made-up example: the items were written for this demo, and the models are invented."
_TOUR = {
    "datasets": "Four tasks, each with dated runs.",
    "truth impact demo-exam v1 v2": "Seven exam labels were wrong. The fix scored every old run again, and the lead "
    "changed hands.",
    "gate demo-exam@v2 heron:4": "Then heron was cut to 4-bit weights. The gate catches it, and exits 1.",
}
_NEXT = [
    "leaderboard demo-exam --significance",
    "history demo-exam",
    "truth suspects demo-exam@v1",
    "show demo-qa heron",
    "compare demo-diagnoses magpie heron",
    "truth groups demo-matching",
    'sql "select * from runs"',
    "report -o report.html",
]


def demo(app: Invocation) -> None:
    """Fill a store with made-up examples, and show the results.

    The store is ./demo.duckdb unless --db is given; EVALSTORE_DB is ignored. The datasets' names begin with 'demo-'.
    Repeating the command adds nothing.

    Examples:
        evalstore demo
    """
    app.db = app.db or "demo.duckdb"
    examples.load(app)
    if app.format not in (None, "table"):
        app.tell(_OPENING)
        app.show(app.store.datasets(), listings.datasets)
        return
    app.progress.clear()
    screen = Screen.out()
    screen.print(*text.wrap(_OPENING, screen.width))
    for command, story in _TOUR.items():
        screen.print("", *text.wrap(story, screen.width), screen.styled(f"$ evalstore {command}", "cyan"), "")
        dispatch([*command.split(), "--db", app.db, "--wait", str(app.wait)])
    db = shlex.quote(app.store.location if "://" in app.db else app.db)
    screen.print("", "Try next:", *(screen.shown(f"  {_program()} {command} --db {db}") for command in _NEXT))
    screen.print("", "The example files show how your own could look:", screen.shown(f"  {_nearby(examples.FOLDER)}"))


def _program() -> str:
    """How to call this program again. After `make demo`, its virtual environment is not on PATH."""
    script = Path(sys.argv[0])
    if script.stem != "evalstore":
        return f"{shlex.quote(_nearby(Path(sys.executable)))} -m evalstore_cli"
    found = shutil.which("evalstore")
    return "evalstore" if found and Path(found).resolve() == script.resolve() else shlex.quote(_nearby(script))


def _nearby(path: Path) -> str:
    whole = path.absolute()
    if not whole.is_relative_to(Path.cwd()) or whole.parent == Path.cwd():
        return os.fspath(whole)
    return os.fspath(whole.relative_to(Path.cwd()))
