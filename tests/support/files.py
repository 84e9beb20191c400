"""Reads content as if it were a user's file."""

import json

import pytest

from evalstore.formats import Source, as_source, read_rows
from evalstore.records import ReadOptions
from evalstore.runs.files import read_predictions
from evalstore.truth.edits import edit_truth
from evalstore.truth.files import read_truth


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
        return read_truth(sources, ReadOptions(**options), self.warnings.append, task=task, previous=previous, **sides)

    def edit(self, base, content, relevant_grade=1, **options):
        source = self.file(content, "edit")
        return edit_truth(base, source, ReadOptions(**options), self.warnings.append, relevant_grade=relevant_grade)

    def predictions(self, task, content, scores=None, **options):
        source, scores = self.file(content), self.file(scores, "scores")
        return read_predictions(task, source, ReadOptions(**options), self.warnings.append, no_answer_scores=scores)

    def run(self, content, **options):
        """A ranking run as (id, sample, doc, score, place)."""
        batches = self.predictions("ranking", content, **options).batches
        return [row for b in batches for row in zip(b.ids, b.samples, b.docs, b.scores, b.places, strict=True)]

    def warned(self, words):
        return any(words in warning for warning in self.warnings)


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)
