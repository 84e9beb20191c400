"""Starts the process, and turns each error into a message and an exit status."""

from __future__ import annotations

import gc
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from types import FrameType
from typing import NoReturn

from evalstore_cli import status
from evalstore_cli.output.screen import OutputError, remark

_interrupted = False


def main() -> NoReturn:
    # Imports and parsing make many objects and few cycles, so frequent collections would find nothing.
    gc.set_threshold(500_000, 20, 100)
    # Importing NumPy would start threads that spin on the cores that the database needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    _replace_closed_streams()
    ending = run(sys.argv[1:])
    _discard_unwritable_output()
    # Spares the collections at shutdown, yet lets exit handlers run.
    gc.freeze()
    sys.exit(ending)


def run(arguments: Sequence[str]) -> int:
    """Runs one command line and returns its exit status."""
    try:
        from evalstore_cli.app import invoke

        return invoke(arguments)
    except BrokenPipeError:
        return status.BROKEN_PIPE
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        if os.environ.get("EVALSTORE_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        ending, message = _explain(error)
        remark(message, label="" if ending == status.INTERRUPTED else "Error:", style="red")
        return ending


def _explain(error: BaseException) -> tuple[int, str]:
    # DuckDB turns Ctrl-C into an error of its own, so the exception's type is not enough.
    if _interrupted or isinstance(error, KeyboardInterrupt):
        return status.INTERRUPTED, "Interrupted."
    from evalstore import EvalstoreError, StoreError
    from evalstore.redaction import in_message

    if isinstance(error, StoreError):
        return status.STORE_UNAVAILABLE, str(error)
    if isinstance(error, EvalstoreError | OutputError):
        # A usage error repeats the words that it did not expect, and one may be a URL.
        return status.BAD_INPUT, in_message(str(error))
    if isinstance(error, MemoryError):
        return status.UNEXPECTED, "Out of memory."
    first_line = in_message(str(error).strip().partition("\n")[0])
    return status.UNEXPECTED, f"Unexpected {type(error).__name__}: {first_line[:300]} (EVALSTORE_DEBUG=1 shows where)"


def _interrupt(number: int, frame: FrameType | None) -> NoReturn:
    global _interrupted
    _interrupted = True
    raise KeyboardInterrupt


def _replace_closed_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115


def _discard_unwritable_output() -> None:
    """Drops output that cannot be written. Python would try again at exit, and change the status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
