"""What a task says about its truth and its predictions. Tasks make rows; they never see a database."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeAlias

from msgspec import Struct

from evalstore.records import Item, Settings, Truth, Warn
from evalstore.rows import Answer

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
