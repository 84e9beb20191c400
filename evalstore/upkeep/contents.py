"""Says what a whole store holds, and what it only refers to."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore.db.session import Session
from evalstore.errors import counted, some
from evalstore.rows import ContentsRow


def of_store(session: Session) -> list[ContentsRow]:
    rows = session.rows(
        """select d.name, (select count(*) from es_versions v where v.dataset_id = d.dataset_id), count(r.run_id),
            sum(case when r.run_id is not null and r.location is null then r.prediction_count else 0 end),
            count(r.location)
        from es_datasets d left join es_runs r on d.dataset_id = r.dataset_id
        group by d.dataset_id, d.name order by d.name"""
    )
    return [ContentsRow(name, *map(int, counts)) for name, *counts in rows]


def summary(rows: Sequence[ContentsRow]) -> str:
    return (
        f"{counted(len(rows), 'dataset')}, {counted(sum(row.versions for row in rows), 'version')}, "
        f"{counted(sum(row.runs for row in rows), 'run')} and "
        f"{counted(sum(row.predictions for row in rows), 'prediction')}"
    )


def outside(session: Session, consequence: str, among_runs: str = "true") -> list[str]:
    """A warning that names the places, if some runs keep their predictions outside the store."""
    places = session.column(f"select location from es_runs where location is not null and {among_runs} order by run_id")
    if not places:
        return []
    where = some(dict.fromkeys(places), 20)
    return [f"The predictions of {counted(len(places), 'run')} lie outside the store, and {consequence}: {where}."]
