"""Crowds, kills and a full disk, against the real command. Each trial needs a new store, and fails loudly.

python benchmarks/safety.py crowd STORE [--writers 32]
python benchmarks/safety.py kills STORE [--kills 200]
python benchmarks/safety.py merges STORE [--kills 200]
python benchmarks/safety.py recordings STORE [--kills 200]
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
from functools import partial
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


def killed(work, seconds):
    """Forks the work and kills it after a while. Says whether it was still running."""
    if not (child := os.fork()):
        try:
            work()
        finally:
            os._exit(0)
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


def kills(db, folder, count, items=5000):
    """Each ingest is forked, with its imports done, so that the signals fall in the work and not in start-up."""
    store, predictions = prepare(db, folder, items)
    began = time.monotonic()
    store.ingest("d", predictions, model="m0")
    window, models, outcomes = time.monotonic() - began, ["m0"], Counter()
    while outcomes["whole"] + outcomes["absent"] < count:
        model = f"m{len(models)}"
        was_killed = killed(partial(store.ingest, "d", predictions, model=model), random.uniform(0, window))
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


def merges(db, folder, count, items=500):
    """Each merge brings a version and a run. The kills fall in its later half, where it writes."""
    store, _ = prepare(db, folder, items)
    other, predictions = prepare(str(Path(folder, "other.duckdb")), folder, items)

    def sizes(each):
        return len(each.list_truth("d")), len(each.runs("d"))

    def grow(number):
        other.edit_truth("d", [{"id": "0", "tags": {"round": str(number)}}])
        other.ingest("d", predictions, model=f"m{number}")

    # The first merge also imports what the others need.
    store.merge(other.location)
    grow(number := 0)
    began = time.monotonic()
    store.merge(other.location)
    window, outcomes = time.monotonic() - began, Counter()
    while outcomes["whole"] + outcomes["absent"] < count:
        grow(number := number + 1)
        before = sizes(store), store.log()
        was_killed = killed(partial(store.merge, other.location), random.uniform(window / 2, window))
        is_whole = sizes(store) == sizes(other)
        require(is_whole or (sizes(store), store.log()) == before, "a merge is half written")
        outcomes["finished first" if not was_killed else "whole" if is_whole else "absent"] += 1
        window *= 1.05 if was_killed else 0.7
    store.merge(other.location)
    require_whole(store, [f"m{each}" for each in range(number + 1)], 0.5, items)
    return {"kills": count, **outcomes}


def recordings(db, folder, count, items=40):
    """A loop is killed and resumed, again and again. It saves every fifth answer, and notes it once it is saved."""
    store, _ = prepare(db, folder, items)
    saved, models = Path(folder, "saved"), ["m0"]

    def loop():
        done = saved.read_text().split()
        with store.record("d", model=models[-1], run=models[-1]) as run:
            for item in run.pending():
                if item.id in done:
                    Path(folder, "lost").touch()
                run.add(item.id, answer="AB"[int(item.id) % 2])
                if int(item.id) % 5 == 0:
                    run.save()
                    with saved.open("a") as file:
                        file.write(f"{item.id}\n")

    saved.touch()
    began = time.monotonic()
    loop()
    window, resumed = time.monotonic() - began, 0
    for _ in range(count):
        if any(row.model == models[-1] for row in store.runs("d")):
            loop()
            models.append(f"m{len(models)}")
            saved.write_text("")
        killed(loop, random.uniform(0, window))
        resumed += bool(store.runs("d", unfinished=True))
        require(all(row.answered == items for row in store.leaderboard("d")), "an unfinished run is visible")
    loop()
    require(not Path(folder, "lost").exists(), "a saved answer was asked for again")
    require(not store.runs("d", unfinished=True), "a finished run is still listed as unfinished")
    require_whole(store, models, 0.5, items)
    return {"kills": count, "resumed": resumed}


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
    parser.add_argument("trial", choices=["crowd", "kills", "merges", "recordings", "full"])
    parser.add_argument("store", help="a new DuckDB file, or the URL of an empty database")
    parser.add_argument("--writers", type=int, default=32)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--disk")
    given = parser.parse_args()
    if given.trial == "full" and not given.disk:
        parser.error("full needs --disk")
    trials = {"crowd": (crowd, given.writers), "kills": (kills, given.kills), "full": (full, given.disk)}
    trials |= {"merges": (merges, given.kills), "recordings": (recordings, given.kills)}
    trial, setting = trials[given.trial]
    with tempfile.TemporaryDirectory() as folder:
        print(given.trial, trial(given.store, folder, setting))


if __name__ == "__main__":
    main()
