"""Ranked lists: retrieval, and differential diagnoses."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from evalstore.db.duckdb.staging import Stage, StagedRun
from evalstore.errors import InputError, some
from evalstore.formats import Source, names
from evalstore.formats.tables.trec import offer_plain
from evalstore.records import Item, RankedBatch, Settings, Truth, Warn
from evalstore.rows import Answer
from evalstore.tasks.base import NO_ANSWER, Display, ItemTruth, Line, Sample, Task
from evalstore.tasks.metric import Metric
from evalstore.tasks.ranking import predictions, truth
from evalstore.tasks.ranking.metrics import METRICS, default_metrics
from evalstore.tasks.runs import RunOptions
from evalstore.tasks.truth_files import ColumnSigns

_MOST_SHOWN = 10


class Ranking(Task[RankedBatch | StagedRun]):
    name = "ranking"
    title = "Ranking"
    formats = ("trec", "qrels", "beir")
    default_settings = Settings("ndcg@10", min_grade=1.0)
    own_settings = ("min_grade",)
    side_files = ("queries",)

    truth_columns = truth.WANTED
    label_column = "relevant"
    exported_keys = ("relevant",)
    read_truth = staticmethod(truth.read_truth)
    read_edits = staticmethod(truth.read_edits)
    truth_rows = staticmethod(truth.truth_rows)

    prediction_columns = predictions.WANTED
    fact_tables = (predictions.PREDICTIONS,)
    document_table = predictions.PREDICTIONS
    read_predictions = staticmethod(predictions.read_predictions)
    survey = staticmethod(predictions.survey)
    decide = staticmethod(predictions.decide)
    facts = staticmethod(predictions.facts)

    metrics = METRICS
    default_metrics = staticmethod(default_metrics)
    plain_metric = "ndcg@10"

    def recognizes(self, signs: ColumnSigns) -> bool:
        if signs.labels:
            return all(isinstance(of, dict) and set(map(type, of.values())) <= {int, float} for of in signs.labels)
        # Questions, too, may name the document that they came from.
        is_question = signs.has_options or signs.has_text_answers or signs.has("context")
        return signs.has("relevant") or (signs.has(*names.DOC_ID) and not is_question)

    def are_labels(self, values: Iterable[object]) -> bool:
        return True

    def checked_settings(self, settings: Settings) -> Settings:
        grade = float(settings.min_grade or 0)
        if not (math.isfinite(grade) and grade >= 0):
            raise InputError(f"--min-grade must be 0 or more, not {grade:g}. A negative grade counts as unjudged.")
        return replace(settings, min_grade=grade)

    def warn_of_truth(self, truth: Truth, settings: Settings, warn: Warn) -> None:
        """Probabilities given as grades, as differential diagnoses often are, would leave nothing to find."""
        grades, least = {grade for item in truth.items for grade in (item.grades or {}).values()}, settings.min_grade
        if grades and least is not None and max(grades) < least:
            warn(f"No document is relevant: the highest grade is {max(grades):g}, and --min-grade is {least:g}.")
        elif least == 1 and any(0 < grade < 1 for grade in grades):
            warn("Documents with a grade between 0 and 1 are not relevant, unless --min-grade is lowered.")

    def export(self, item: Item) -> dict[str, Any]:
        if item.grades is None:
            return {}
        return {
            "relevant": {doc: int(grade) if float(grade).is_integer() else grade for doc, grade in item.grades.items()}
        }

    def item_truth(self, item: Item) -> ItemTruth:
        if item.grades:
            # So that 1 and 1.0 give one digest.
            item = replace(item, grades={doc: float(grade) for doc, grade in item.grades.items()})
        return ItemTruth(item, item.grades is not None, bool(item.grades), item.tags)

    def read_run(self, source: Source, options: RunOptions, warn: Warn, stage: Stage) -> Iterable[StagedRun]:
        """Streams the run into a Parquet file, since it may have millions of lines."""
        if staged := stage.plain_trec(partial(offer_plain, source, options.read), source.name):
            return [staged]
        batches = cast("Iterable[RankedBatch]", super().read_run(source, options, warn, stage))
        return [stage.batches(batches, source.name)]

    def depends_on_row_order(self, fields: Collection[str]) -> bool:
        return "doc_id" in fields and "score" not in fields and "rank" not in fields

    def shown_candidates(self, metric: Metric) -> int:
        return min(metric.cutoff or _MOST_SHOWN, _MOST_SHOWN)

    def truth_answer(self, item_truth: ItemTruth, settings: Settings) -> list[str] | None:
        """Lists the relevant documents, highest grade first."""
        grades = item_truth.item.grades
        if grades is None:
            return None
        relevant = [doc for doc, grade in grades.items() if grade >= (settings.min_grade or 0)]
        return sorted(relevant, key=lambda doc: (-grades[doc], doc))

    def shown_answer(self, samples: Sequence[Sample]) -> Answer:
        return samples[0].answers

    def warn_of_proposals(self, proposed: Mapping[str, Answer], warn: Warn) -> None:
        if bracketed := [item for item, doc in proposed.items() if str(doc).startswith("[")]:
            warn(
                f"The document proposed for {some(bracketed)} could be read as a list. Edit with --map doc_id=proposed."
            )

    def display_truth(self, item_truth: ItemTruth, settings: Settings, texts: Mapping[str, str | None]) -> Display:
        return Display([Line(doc) for doc in self.truth_answer(item_truth, settings) or ["(nothing relevant)"]])

    def display_answer(
        self, item_truth: ItemTruth, sample: Sample, settings: Settings, texts: Mapping[str, str | None]
    ) -> Display:
        relevant = set(self.truth_answer(item_truth, settings) or ())
        return Display([Line(doc, accepted=doc in relevant) for doc in sample.answers] or [Line(NO_ANSWER)])
