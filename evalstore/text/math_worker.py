"""Compares LaTeX answers by math-verify, in a process of its own.

Only a process can be stopped in the middle of 9^{9^{9^9}}, and math-verify's own time limit needs the main thread.
"""

from __future__ import annotations

import atexit
import faulthandler
import json
import os
import subprocess
import sys
import threading
from functools import cache, lru_cache

from evalstore.errors import InputError

SECONDS = 10.0
_LOCK = threading.Lock()


def verified(gold: str, answer: str) -> bool:
    """Whether math-verify finds the two equal. As in math-verify, they are not if it runs out of time."""
    with _LOCK:
        worker = _worker(os.getpid())
        assert worker.stdin and worker.stdout
        reply = ""
        try:
            print(json.dumps([gold, answer, SECONDS]), file=worker.stdin, flush=True)
            reply = worker.stdout.readline()
        finally:
            if not reply:
                _worker.cache_clear()
                _stop(worker)
    return reply == "True\n"


@cache
def _worker(process_id: int) -> subprocess.Popen[str]:
    """Starts the worker. A forked process has another id, and so gets its own."""
    worker = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        text=True,
    )
    atexit.register(_stop, worker)
    if not worker.stdout or worker.stdout.readline() != "ready\n":
        raise InputError("math-verify did not start. Install it again with: pip install --upgrade math-verify")
    return worker


def _stop(worker: subprocess.Popen[str]) -> None:
    with worker:
        worker.kill()


def _serve() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    from math_verify import LatexExtractionConfig, parse, verify  # type: ignore[import-untyped]

    @lru_cache(maxsize=10_000)
    def parsed(text: str) -> object:
        return parse(f"\\boxed{{{text}}}", [LatexExtractionConfig(boxed_match_priority=0)], parsing_timeout=None)

    # It hides its errors, so a broken installation would make every answer wrong.
    if verify(parsed("\\frac{1}{2}"), parsed("0.5"), timeout_seconds=None):
        print("ready", file=replies, flush=True)
        for line in sys.stdin:
            gold, answer, seconds = json.loads(line)
            faulthandler.dump_traceback_later(seconds, exit=True)
            is_equal = bool(verify(parsed(gold), parsed(answer), timeout_seconds=None))
            faulthandler.cancel_dump_traceback_later()
            print(is_equal, file=replies, flush=True)


if __name__ == "__main__":
    _serve()
