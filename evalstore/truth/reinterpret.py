"""Derives again, from raw answers, what depends on the truth: normalised texts, and the options that answers name."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import nan
from typing import Any

from evalstore.db.catalog import Run, Version
from evalstore.db.session import Session
from evalstore.db.stored_truth import StoredItem
from evalstore.db.views import among
from evalstore.records import ChoicePredictions, Truth
from evalstore.truth.normalized_answers import store_normalized


def for_new_version(
    session: Session,
    version: Version,
    earlier: Sequence[Version],
    runs: Sequence[Run],
    history: Sequence[StoredItem],
    truth: Truth,
    item_ids: Mapping[str, int],
) -> None:
    normalizer = version.settings.normalizer
    if normalizer and all(other.settings.normalizer != normalizer for other in earlier):
        store_normalized(session, runs, [normalizer])
    if truth.task == "choice" and runs:
        # An answer that an older version has scored keeps its meaning, or that version's figures would move.
        settled = {stored.item_id for stored in history if stored.scored or stored.item.options is not None}
        first_seen = {item_ids[i.id]: i.options for i in truth.items if i.options and item_ids[i.id] not in settled}
        if first_seen:
            _resolve_choices(session, runs, first_seen)


def _resolve_choices(session: Session, runs: Sequence[Run], options: Mapping[int, tuple[str, ...]]) -> None:
    """Answers that were stored before their item's options were known may name an option by its text."""
    from evalstore.tasks.choice.answers import resolve

    chosen = f"{among('run_id', (run.run_id for run in runs))} and {among('item_id', options)}"
    logits: dict[tuple[int, int, int], list[float]] = {}
    for *key, logit in session.rows(
        f"select run_id, item_id, sample, logit from es_choice_logits where {chosen} order by choice"
    ):
        logits.setdefault(tuple(key), []).append(nan if logit is None else logit)
    by_run: dict[int, list[dict[str, Any]]] = {}
    for row in session.rows(f"select * from es_choice_predictions where {chosen} order by run_id, item_id, sample"):
        by_run.setdefault(row.run_id, []).append(row._asdict())
    if by_run:
        session.execute(f"delete from es_choice_predictions where {chosen}")
    by_id = {str(item_id): texts for item_id, texts in options.items()}
    for run in runs:
        if rows := by_run.get(run.run_id):
            predictions = ChoicePredictions(
                [str(row["item_id"]) for row in rows],
                [row["sample"] for row in rows],
                [row["answer"] for row in rows],
                [row["response"] for row in rows],
                [logits.get((run.run_id, row["item_id"], row["sample"])) for row in rows],
            )
            resolved = resolve(predictions, by_id, run.index_base, run.name, strict=False)
            meanings = zip(rows, resolved.choices, resolved.invalid, strict=True)
            session.insert("es_choice_predictions", ({**row, "choice": c, "invalid": i} for row, c, i in meanings))
