"""The progress bar."""

import io
import threading
from contextlib import redirect_stderr

import pytest

from evalstore_cli.output import screen


class Errors(io.StringIO):
    def __init__(self, terminal):
        super().__init__()
        self.isatty = lambda: terminal


@pytest.mark.parametrize(("terminal", "delay", "drawn"), [(True, 0, True), (True, 3600, False), (False, 0, False)])
def test_a_bar_needs_a_terminal_and_work_that_lasts(cli, monkeypatch, terminal, delay, drawn):
    monkeypatch.setattr(screen, "PROGRESS_DELAY", delay)
    others = set(threading.enumerate())
    with redirect_stderr(Errors(terminal)) as errors:
        bar = screen.ProgressBar()
        bar.update("Reading [bold]\x07", 1, 4)
        if not delay:
            for thread in set(threading.enumerate()) - others:
                if isinstance(thread, threading.Timer):
                    thread.join()
        bar.clear()
    written = errors.getvalue()
    assert ("Reading [bold]\\x07" in written and "25%" in written) if drawn else written == ""
