"""Crowds, kills and a full disk, against the real command. Each trial needs a new store, and fails loudly.

python benchmarks/safety.py crowd STORE [--writers 32]
python benchmarks/safety.py kills STORE [--kills 200]
python benchmarks/safety.py full STORE --disk FOLDER    FOLDER lies on the store's file system, which must be small
"""

import argparse
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import evalstore


def prepare(db, folder, items):
    """A dataset, and a file of predictions that are half right."""
    truth = [{"id": str(i), "question": f"Q{i}", "options": ["w", "x"], "answer": "A"} for i in range(items)]
    store = evalstore.open(db)
    store.add_truth("d", truth, task="choice")
    path = Path(folder, "m.csv")
    path.write_text("id,answer\n" + "".join(f"{i},{'AB'[i % 2]}\n" for i in range(items)))
    return store, str(path)


def start(db, *arguments):
    command = [sys.executable, "-m", "evalstore_cli", *arguments, "--db", db]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def require(holds, what):
    if not holds:
        sys.exit(f"FAILED: {what}")


def require_whole(store, models, value, items):
    rows = store.leaderboard("d")
    require(sorted(row.model for row in rows) == sorted(models), "a run is lost or doubled")
    require(all((row.value, row.answered) == (value, items) for row in rows), "a run is half written or unscored")
    require(not (faults := store.check()), faults)


def crowd(db, folder, writers, items=1000):
    """One writer edits the truth, and a quarter of the rest repeat another's run."""
    store, predictions = prepare(db, folder, items)
    (fix := Path(folder, "fix.csv")).write_text("id,answer\n1,B\n")
    models = [f"m{i % (writers * 3 // 4)}" for i in range(writers - 1)]
    commands = [("ingest", "d", predictions, "--model", model) for model in models]
    commands.insert(writers // 2, ("truth", "edit", "d", str(fix)))
    began = time.monotonic()
    processes = [start(db, *command) for command in commands]
    said = [process.communicate()[1] for process in processes]
    seconds = time.monotonic() - began
    require(not (failed := [text for text, p in zip(said, processes, strict=True) if p.returncode]), failed)
    require_whole(store, set(models), (items // 2 + 1) / items, items)
    waited, repeats = (sum(words in text for text in said) for words in ("Waiting for", "No change"))
    return {
        "writers": writers,
        "runs": len(set(models)),
        "repeats": repeats,
        "waited": waited,
        "seconds": round(seconds),
    }


def kills(db, folder, count, items=5000):
    """Each ingest is forked, with its imports done, so that the signals fall in the work and not in start-up."""
    store, predictions = prepare(db, folder, items)
    began = time.monotonic()
    store.ingest("d", predictions, model="m0")
    window, models, outcomes = time.monotonic() - began, ["m0"], Counter()
    while outcomes["whole"] + outcomes["absent"] < count:
        model = f"m{len(models)}"
        if not (child := os.fork()):
            try:
                store.ingest("d", predictions, model=model)
            finally:
                os._exit(0)
        time.sleep(random.uniform(0, window))
        os.kill(child, signal.SIGKILL)
        was_killed = os.WIFSIGNALED(os.waitpid(child, 0)[1])
        found = [(row.value, row.answered) for row in store.leaderboard("d") if row.model == model]
        require(found in ([], [(0.5, items)]), f"{model} is half written")
        outcomes["finished first" if not was_killed else "whole" if found else "absent"] += 1
        # The window follows the machine's pace, so that kills keep falling on both sides of the commit.
        window *= 1.02 if was_killed else 0.85
        models += [model] * bool(found)
    models.append(f"m{len(models)}")
    store.ingest("d", predictions, model=models[-1])
    require_whole(store, models, 0.5, items)
    return {"kills": count, **outcomes}


def full(db, folder, disk, items=50_000):
    """Fills the disk, and frees a little more before each attempt until the same ingest succeeds."""
    require(
        shutil.disk_usage(disk).total < 1 << 30, f"{disk} is on a file system of over 1 GB, which will not be filled"
    )
    store, predictions = prepare(db, folder, items)
    store.ingest("d", predictions, model="first")
    refusals, freed = 0, 1 << 16
    with tempfile.TemporaryFile(dir=disk, buffering=0) as ballast:
        while True:
            ballast.seek(0, os.SEEK_END)
            with suppress(OSError):
                while ballast.write(bytes(1 << 16)):
                    pass
            ballast.truncate(max(0, ballast.tell() - freed))
            process = start(db, "ingest", "d", predictions, "--model", "second")
            said = process.communicate()[1]
            if not process.returncode:
                break
            require(process.returncode == 4 and "full" in said and ballast.tell() > freed, said)
            require([row.model for row in store.leaderboard("d")] == ["first"], "a refused run is visible")
            refusals, freed = refusals + 1, freed * 3
    require_whole(store, ["first", "second"], 0.5, items)
    return {"refusals": refusals, "kB free at success": freed >> 10}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=["crowd", "kills", "full"])
    parser.add_argument("store", help="a new DuckDB file, or the URL of an empty database")
    parser.add_argument("--writers", type=int, default=32)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--disk")
    given = parser.parse_args()
    if given.trial == "full" and not given.disk:
        parser.error("full needs --disk")
    trials = {"crowd": (crowd, given.writers), "kills": (kills, given.kills), "full": (full, given.disk)}
    trial, setting = trials[given.trial]
    with tempfile.TemporaryDirectory() as folder:
        print(given.trial, trial(given.store, folder, setting))


if __name__ == "__main__":
    main()
