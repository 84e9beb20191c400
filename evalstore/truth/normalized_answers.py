"""Fills `es_qa_normalized` from the raw answers in the store, normalising each distinct text once."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore.db.catalog import Run, Version
from evalstore.db.query import Query
from evalstore.db.session import Session
from evalstore.db.views import among
from evalstore.scoring.item_scores import batches
from evalstore.text.normalizers import normalizer


def normalizers_of(versions: Sequence[Version]) -> list[str]:
    return sorted({version.settings.normalizer for version in versions if version.settings.normalizer})


def store_normalized(session: Session, runs: Sequence[Run], normalizers: Sequence[str]) -> None:
    # Smaller batches than for scoring, because their texts pass through Python.
    for batch in batches(runs, 0, share_of_predictions=4) if normalizers else ():
        of_runs = among("run_id", (run.run_id for run in batch))
        answers = session.column(
            f"select distinct answer from es_qa_predictions where {of_runs} and answer is not null"
        )
        for name in normalizers:
            query, columns = Query(), {"answer": answers, "normalized": list(map(normalizer(name), answers))}
            texts = session.literal_table(dict.fromkeys(columns, "varchar"), columns, query.bind)
            session.execute(
                "insert into es_qa_normalized (run_id, item_id, sample, place, normalizer, normalized)"
                f" select p.run_id, p.item_id, p.sample, p.place, {query.bind(name)}, t.normalized"
                f" from es_qa_predictions p left join ({texts}) t on p.answer = t.answer"
                f" where {of_runs} order by p.run_id, p.item_id",
                **query.params,
            )
