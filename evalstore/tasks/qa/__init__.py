"""Extractive question answering."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalstore.records import Item, QaPredictions, Settings
from evalstore.rows import Answer
from evalstore.tasks.base import ItemTruth, RunRows, TableRow, Task
from evalstore.tasks.qa.metrics import METRICS, default_metrics
from evalstore.text.normalizers import normalizer

DEFAULT_THRESHOLD = 1.0


class Qa(Task):
    primary = "f1"
    prediction_tables = ("es_qa_predictions",)
    metrics = METRICS
    title = "Question answering"
    default_metrics = staticmethod(default_metrics)
    plain_metric = "f1"

    def item_truth(self, item: Item) -> ItemTruth:
        return ItemTruth(item, item.answers is not None, bool(item.answers), item.tags)

    def truth_rows(self, item_truth: ItemTruth, settings: Settings, item_ids: Mapping[str, int]) -> Iterator[TableRow]:
        if item_truth.item.answers is None:
            return
        golds = list(dict.fromkeys(item_truth.item.answers))
        if not golds:
            yield "es_qa_golds", _gold_row(1, None, None, None, "")
        texts = [normalizer(settings.normalizer or "squad")(gold.text) for gold in golds]
        seen = {""} if any(texts) else set()
        for place, (gold, text) in enumerate(zip(golds, texts, strict=True), 1):
            yield "es_qa_golds", _gold_row(place, gold.text, gold.start, gold.end, None if text in seen else text)
            seen.add(text)

    def truth_answer(self, item_truth: ItemTruth, settings: Settings) -> Answer:
        golds = item_truth.item.answers
        return None if golds is None else list(dict.fromkeys(gold.text for gold in golds))


def _gold_row(place: int, text: str | None, start: int | None, end: int | None, normalized: str | None) -> Any:
    return {"place": place, "answer": text, "start_offset": start, "end_offset": end, "normalized": normalized}


class NormalizedTexts:
    """Normalises each distinct text once."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._normalize = normalizer(name)
        self._known: dict[str | None, str | None] = {None: None}

    def of(self, answers: Sequence[str | None]) -> list[str | None]:
        if len(self._known) > 1_000_000:
            self._known = {None: None}
        fresh = [text for text in set(answers).difference(self._known) if text is not None]
        self._known.update(zip(fresh, map(self._normalize, fresh), strict=True))
        return list(map(self._known.__getitem__, answers))


def run_rows(predictions: QaPredictions, normalizers: Sequence[NormalizedTexts], threshold: float | None) -> RunRows:
    """`normalizers` are for runs scored outside the store. The store normalises its own answers, across runs."""
    ids, samples, ranks, scores = predictions.ids, predictions.samples, predictions.ranks, predictions.no_answer_scores
    most_candidates = max(ranks, default=1)
    has_scores = scores.count(None) < len(scores)
    if has_scores and most_candidates > 1:
        # The threshold withholds a sample's whole list, so every candidate carries the first one's score.
        first = {key[:2]: key[3] for key in zip(ids, samples, ranks, scores, strict=True) if key[2] == 1}
        scores = [first[key] for key in zip(ids, samples, strict=True)]
    keys: dict[str, list[Any]] = {"id": ids, "sample": samples, "place": ranks}
    tables = {
        "es_qa_predictions": {
            **keys,
            "answer": predictions.answers,
            "start_offset": predictions.starts,
            "end_offset": predictions.ends,
            "no_answer_score": scores,
        },
    }
    if normalizers:
        tables["es_qa_normalized"] = {
            **{name: values * len(normalizers) for name, values in keys.items()},
            "normalizer": [texts.name for texts in normalizers for _ in ids],
            "normalized": [text for texts in normalizers for text in texts.of(predictions.answers)],
        }
    invalid = 0
    if None in predictions.answers:
        invalid = sum(answer is None and rank == 1 for answer, rank in zip(predictions.answers, ranks, strict=True))
    return RunRows(
        dict.fromkeys(ids),
        tables,
        len(ids),
        most_samples=max(samples, default=1),
        most_candidates=most_candidates,
        no_answer_threshold=(DEFAULT_THRESHOLD if threshold is None else threshold) if has_scores else None,
        invalid=invalid,
    )
