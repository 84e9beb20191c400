"""Reads content as if it were a user's file."""

import json

import pytest

from evalstore.formats import Source, as_source, read_rows
from evalstore.records import ReadOptions, Settings, Truth
from evalstore.tasks import TASKS
from evalstore.tasks.base import Task
from evalstore.tasks.prediction_files import read_no_answer_scores
from evalstore.tasks.runs import KnownTruth, RunContext, RunOptions
from evalstore.tasks.truth_files import TruthRequest
from evalstore.text.reading import Reading
from evalstore.truth.files import edit_truth, read_truth


def known_truth(task, items=()):
    by_id, history = {item.id: item for item in items}, {item.id: [item] for item in items}
    return KnownTruth("d@v1", lambda: Truth(task, list(items)), lambda: by_id, lambda: history)


class Reader:
    """Writes content to a file, reads it back, and keeps the warnings."""

    def __init__(self, folder):
        self.folder = folder
        self.warnings = []

    def file(self, content, name="input"):
        """Text and bytes are written as they are, a list as JSON Lines and a dict as JSON."""
        if content is None or isinstance(content, Source):
            return content
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        elif isinstance(content, dict):
            content = json.dumps(content)
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return as_source(path)

    def rows(self, content, **options):
        table = read_rows(self.file(content), ReadOptions(**options), self.warnings.append)
        rows = [row.values for row in table.rows()]
        table.finish()
        return rows

    def truth(self, *contents, task=None, queries=None, targets=None, previous=None, **options):
        sources = [self.file(content, f"part{number}.txt") for number, content in enumerate(contents)]
        sides = {"queries": self.file(queries, "queries"), "targets": self.file(targets, "targets")}
        return read_truth(
            sources,
            TruthRequest(ReadOptions(**options), self.warnings.append, previous=previous, **sides),
            TASKS.get(task or (previous and previous.task)),
        )

    def edit(self, base, content, relevant_grade=1, **options):
        source = self.file(content, "edit")
        return edit_truth(
            base,
            source,
            TruthRequest(ReadOptions(**options), self.warnings.append, settings=Settings("", min_grade=relevant_grade)),
        )

    def batches(self, task, content, scores=None, **options):
        """The task's batches, and the context in which they are checked."""
        given = ReadOptions(**options)
        scores = scores and read_no_answer_scores(self.file(scores, "scores"), given, self.warnings.append)
        run = RunContext("input", RunOptions(given, None, scores), known_truth(task), self.warnings.append, Reading())
        return list(Task.read_run(TASKS[task], self.file(content), run.options, run.warn, None)), run

    def predictions(self, task, content, scores=None, **options):
        """The one batch of a qa or choice run."""
        (batch,), run = self.batches(task, content, scores, **options)
        if scores:
            TASKS[task].decide(TASKS[task].survey(batch, run), run)
        return batch

    def matches(self, content, **options):
        """A matching run as (id, sample, target, score)."""
        task, ((batch,), run) = TASKS["matching"], self.batches("matching", content, **options)
        (columns,) = task.facts(batch, run.options, task.decide(task.survey(batch, run), run)).tables.values()
        return list(zip(*map(columns.get, ("id", "sample", "target", "score")), strict=True))

    def run(self, content, **options):
        """A ranking run as (id, sample, doc, score, place)."""
        batches, _ = self.batches("ranking", content, **options)
        return [row for b in batches for row in zip(b.ids, b.samples, b.docs, b.scores, b.places, strict=True)]

    def warned(self, words):
        return any(words in warning for warning in self.warnings)


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)
