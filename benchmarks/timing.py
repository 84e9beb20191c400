"""Times whole processes, side by side."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def cost(command):
    """Wall time and peak memory of a shell command, which must succeed."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(["bash", "-ec", command], stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"`{command[:200]}` failed: {errors.read()[-500:]}")
        return Cost(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output.read())


def side_by_side(work, ours, theirs, pairs=5):
    """Prints the median ratio of alternating runs, and returns the last pair. `{i}` is the pair's number."""
    costs = [tuple(cost(command.replace("{i}", str(i))) for command in (ours, theirs)) for i in range(pairs)]
    ratio = statistics.median(first.seconds / second.seconds for first, second in costs)
    sides = [
        f"{statistics.median(one.seconds for one in side):.2f} s, {max(one.megabytes for one in side):.0f} MB"
        for side in zip(*costs, strict=True)
    ]
    print(f"| {work} | {ratio:.2f} | {sides[0]} | {sides[1]} |", flush=True)
    return costs[-1]
