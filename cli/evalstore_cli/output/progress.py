"""A progress bar on standard error, shown only on a terminal and only once work has taken a moment."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from evalstore_cli.output.screen import Screen

if TYPE_CHECKING:
    from rich.progress import Progress

DELAY = 0.5


class ProgressBar:
    def __init__(self) -> None:
        self._screen = Screen.err()
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._bar: Progress | None = None
        self._latest = ("", 0, 0)

    def update(self, doing: str, done: int, total: int) -> None:
        if not self._screen.moves_cursor:
            return
        with self._lock:
            self._latest = (doing, done, total)
            if self._bar:
                self._refresh(self._bar)
            elif not self._timer:
                # A timer, because the next report may be a long step away.
                self._timer = threading.Timer(DELAY, self._appear)
                self._timer.daemon = True
                self._timer.start()

    def clear(self) -> None:
        """Takes the bar off the screen, until there is more progress."""
        with self._lock:
            if self._timer:
                self._timer.cancel()
            if self._bar:
                self._bar.stop()
            self._timer = self._bar = None

    def _appear(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        with self._lock:
            if self._timer is not threading.current_thread():
                return
            self._bar = Progress(
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
                TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._bar.add_task("", total=None)
            self._refresh(self._bar)
            self._bar.start()

    def _refresh(self, bar: Progress) -> None:
        doing, done, total = self._latest
        [task] = bar.tasks
        # Work goes on before the first step and after the last, so there the bar pulses.
        task.total = total if 0 < done < total else None
        bar.update(task.id, description=self._screen.shown(doing), completed=done)
