"""What a task says about its truth and its predictions. Tasks make rows; they never see a database."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import Struct

from evalstore.records import Item, Settings, Truth, Warn
from evalstore.rows import Answer
from evalstore.tasks.metric import Metric

if TYPE_CHECKING:
    from evalstore.db.catalog import Run

TableRow: TypeAlias = tuple[str, dict[str, Any]]


class AcceptedTarget(Struct, frozen=True, array_like=True):
    target: str
    is_gold: bool
    tie_number: int
    tie_size: int


class ItemTruth(Struct):
    """An item, with all else in its version that bears on its score."""

    item: Item
    scored: bool
    has_answer: bool
    tags: dict[str, str]
    label_key: str | None = None  # what a harness's label is compared with
    copies: tuple[str, ...] = ()
    accepted: tuple[AcceptedTarget, ...] = ()


class RunRows(Struct):
    """A run's predictions as columns of tables, in which `id` stands for the item, and what the run row records."""

    ids: Collection[str]  # distinct
    tables: dict[str, dict[str, Any]]
    count: int
    most_samples: int = 1
    most_candidates: int = 1
    has_logits: bool = False
    no_answer_threshold: float | None = None
    invalid: int = 0
    tied: int = 0


class Task:
    primary: str
    prediction_tables: tuple[str, ...]  # the facts of a run
    metrics: list[Metric]
    title: str  # what a page calls the task
    plain_metric: str  # the mean that `items` shows where the primary metric has no item values
    absent_is_empty = False  # whether an item without prediction rows has the empty answer, or is missing

    def default_metrics(self, run: Run) -> list[str]:
        """Names the metrics that ingest stores and `show` prints for this run."""
        raise NotImplementedError

    def metrics_given(self, logged: Sequence[Metric]) -> list[Metric]:
        """Lists the built-in metrics of a dataset whose imported logs brought these metrics."""
        return self.metrics

    def shown_candidates(self, metric: Metric) -> int:
        """Says how many of a prediction's candidates to show beside its score on the metric."""
        return 1 if metric.reduces else metric.cutoff or 1

    def item_truths(self, truth: Truth, warn: Warn) -> list[ItemTruth]:
        """One for each item, in order."""
        return [self.item_truth(item) for item in truth.items]

    def item_truth(self, item: Item) -> ItemTruth:
        raise NotImplementedError

    def unlabelled(self, item_truths: list[ItemTruth]) -> int:
        return sum(not item_truth.scored for item_truth in item_truths)

    def truth_rows(self, item_truth: ItemTruth, settings: Settings, item_ids: Mapping[str, int]) -> Iterator[TableRow]:
        """The item truth's rows in the task's own tables."""
        return iter(())

    def truth_answer(self, item_truth: ItemTruth, settings: Settings) -> Answer:
        """The label as reports show it."""
        raise NotImplementedError
