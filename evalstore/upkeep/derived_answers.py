"""Verifies and restores what the store derives from raw answers: normalised texts, and the options that they name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import nan
from typing import Any, TypeAlias

from evalstore.db import catalog, stored_truth
from evalstore.db.catalog import Dataset, Run
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.records import ChoicePredictions
from evalstore.scoring.item_scores import batches
from evalstore.tasks import TASKS
from evalstore.tasks.choice.answers import resolve
from evalstore.tasks.qa import NormalizedTexts
from evalstore.truth.normalized_answers import normalizers_of, store_normalized

Options: TypeAlias = tuple[str, ...] | None


def prediction_counts(session: Session, dataset: Dataset, runs: Sequence[Run], only: str = "true") -> dict[int, int]:
    """By run id; a run without predictions is absent."""
    table = TASKS[dataset.task].prediction_tables[0]
    rows = session.rows(f"select run_id, count(*) from {table} where {_of(runs)} and {only} group by run_id")
    return {row[0]: row[1] for row in rows}


def with_lost_predictions(session: Session, dataset: Dataset, runs: Sequence[Run]) -> list[Run]:
    counts = prediction_counts(session, dataset, runs)
    logits = session.column(
        f"""select run_id from (
            select run_id, coalesce(logit_count, 0) as logits from es_choice_predictions where {_of(runs)}
            union all select run_id, -1 from es_choice_logits where {_of(runs)}
        ) l group by run_id having sum(logits) <> 0"""
    )
    return [run for run in runs if counts.get(run.run_id, 0) != run.prediction_count or run.run_id in logits]


def faulty_runs(session: Session, dataset: Dataset, runs: Sequence[Run]) -> list[Run]:
    wrong = set(_understated_samples(session, dataset, runs))
    if dataset.task == "qa":
        wrong.update(_wrongly_normalized(session, dataset, runs))
    if dataset.task == "choice":
        wrong.update(run.run_id for run, _ in _corrected_choices(session, dataset, runs))
    return [run for run in runs if run.run_id in wrong]


def mend(session: Session, dataset: Dataset, runs: Sequence[Run]) -> None:
    for run_id, samples in _understated_samples(session, dataset, runs).items():
        session.execute(f"update es_runs set most_samples = {samples} where run_id = {run_id}")
    if dataset.task == "qa":
        wrong = set(_wrongly_normalized(session, dataset, runs))
        session.execute(f"delete from es_qa_normalized where {among('run_id', wrong)}")
        normalizers = normalizers_of(catalog.versions_of(session, dataset))
        store_normalized(session, [run for run in runs if run.run_id in wrong], normalizers)
    if dataset.task == "choice":
        for run, rows in _corrected_choices(session, dataset, runs):
            session.execute(f"delete from es_choice_predictions where run_id = {run.run_id}")
            session.insert("es_choice_predictions", rows)


def _of(runs: Sequence[Run]) -> str:
    return among("run_id", (run.run_id for run in runs))


def _understated_samples(session: Session, dataset: Dataset, runs: Sequence[Run]) -> dict[int, int]:
    table, stated = TASKS[dataset.task].prediction_tables[0], {run.run_id: run.most_samples for run in runs}
    rows = session.rows(f"select run_id, max(sample) from {table} where {_of(runs)} group by run_id")
    return {run_id: most for run_id, most in rows if most > stated[run_id]}


def _wrongly_normalized(session: Session, dataset: Dataset, runs: Sequence[Run]) -> Iterator[int]:
    normalizers = [NormalizedTexts(name) for name in normalizers_of(catalog.versions_of(session, dataset))]
    counts = prediction_counts(session, dataset, runs)
    for batch in batches(runs, 0, 4):
        of_runs, keys = _of(batch), "run_id, item_id, sample, place"
        # One row for each prediction and normaliser, and no others.
        sizes = f"select run_id, count(*), count(distinct normalizer) from es_qa_normalized where {of_runs} group by 1"
        found = {row[0]: tuple(row[1:]) for row in session.rows(sizes)}
        for run in batch:
            count = counts.get(run.run_id, 0)
            if found.get(run.run_id, (0, len(normalizers))) != (count * len(normalizers), len(normalizers)):
                yield run.run_id
        for texts in normalizers:
            pairs = f"""from (select * from es_qa_predictions where {of_runs}) p
                left join (select * from es_qa_normalized where {of_runs} and normalizer = :name) n using ({keys})"""
            select = "p.answer, n.normalized, n.normalizer"
            # Runs repeat each other's answers, so they are told apart only once something is wrong.
            if _unlike(texts, session.rows(f"select distinct {select} {pairs}", name=texts.name)):
                rows = session.rows(f"select distinct {select}, run_id {pairs}", name=texts.name)
                yield from (row[3] for row in _unlike(texts, rows))


def _unlike(texts: NormalizedTexts, rows: Sequence[Any]) -> list[Any]:
    wanted = texts.of([row[0] for row in rows])
    return [row for row, text in zip(rows, wanted, strict=True) if row[1] != text or row[2] is None]


def _corrected_choices(
    session: Session, dataset: Dataset, runs: Sequence[Run]
) -> Iterator[tuple[Run, list[dict[str, Any]]]]:
    """Each run with a wrong choice, and all its rows as they should be."""
    states: dict[str, list[Options]] = defaultdict(list)
    for stored in stored_truth.all_item_truths(session, dataset):
        states[str(stored.item_id)].append(stored.item.options)
    first_known = {key: next(filter(None, options), None) for key, options in states.items()}
    for version in catalog.versions_of(session, dataset):
        of_version = [run for run in runs if run.version_id == version.version_id]
        members = stored_truth.items_of(session, version) if of_version else []
        options = first_known | {str(member.item_id): member.item.options for member in members if member.item.options}
        for run in of_version:
            rows = session.rows(_WITH_LOGITS.format(run=run.run_id))
            meanings = _meanings(rows, options, run.index_base)
            corrections = {
                index: meaning
                for index, (row, meaning) in enumerate(zip(rows, meanings, strict=True))
                if row[:2] != meaning and not _was_once_right(row, states.get(str(row.item_id), [None]), run)
            }
            if corrections:
                corrected = [dict(zip(row._fields[:-1], row, strict=False)) for row in rows]
                for index, (choice, invalid) in corrections.items():
                    corrected[index] |= {"choice": choice, "invalid": invalid}
                yield run, corrected


# Only the count, the highest and any NaN decide whether logits are usable.
_WITH_LOGITS = """
    select p.choice, p.invalid, item_id, sample, p.answer, p.response, p.logit_count, p.run_id, l.highest
    from es_choice_predictions p left join (
        select item_id, sample, case when count(logit) = count(*) then max(logit) end as highest
        from es_choice_logits where run_id = {run} group by item_id, sample
    ) l using (item_id, sample) where p.run_id = {run}
"""


def _meanings(rows: Sequence[Any], options: dict[str, Options], base: int | None) -> list[tuple[int | None, bool]]:
    if not rows:
        return []
    _, _, item_ids, samples, answers, responses, counts, _, highest = map(list, zip(*rows, strict=True))
    logits = [None if n is None else [nan if top is None else top] * n for n, top in zip(counts, highest, strict=True)]
    predictions = ChoicePredictions(list(map(str, item_ids)), samples, answers, responses, logits)
    resolved = resolve(predictions, options, base, "", strict=False)
    return list(zip(resolved.choices, resolved.invalid, strict=True))


def _was_once_right(row: Any, states: Sequence[Options], run: Run) -> bool:
    """An answer was read against the options of its day, and a number in the light of its whole file."""
    return any(
        _meanings([row], {str(row.item_id): options}, base) == [row[:2]]
        for options in dict.fromkeys(states)
        for base in {run.index_base, None}
        if base == run.index_base or not row.invalid
    )
