"""Short forms of the trials in benchmarks/safety.py."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "safety.py"


@pytest.mark.parametrize(
    ("trial", "figures"),
    [
        ("crowd --writers=6", "'runs': 4, 'repeats': 1"),
        ("kills --kills=8", "'kills': 8"),
        ("merges --kills=2", "'kills': 2"),
        ("recordings --kills=4", "'kills': 4"),
    ],
)
def test_nothing_is_lost_doubled_or_half_written(db, trial, figures):
    done = subprocess.run([sys.executable, SCRIPT, *trial.split(), db], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert figures in done.stdout
