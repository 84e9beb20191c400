"""Looks through, and respells, the documents of a staged run."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from evalstore.db.duckdb.staging import StagedRun

_TEXTS = """unnest(from_json(${}, '["varchar"]'))"""


def like_in_any_case(run: StagedRun, ids: Sequence[str], docs: Sequence[str]) -> list[tuple[str, str]]:
    """Lists the run's queries and documents that are among these pairs, if letter case is ignored."""
    wanted = f"select {_TEXTS.format('ids')} as id, {_TEXTS.format('docs')} as doc"
    select = f"""select distinct r.id, r.doc from read_parquet($path) as r
        semi join ({wanted}) as w on r.id = w.id and lower(r.doc) = lower(w.doc) order by all"""
    return run.scratch.execute(select, {"path": str(run.path), "ids": _json(ids), "docs": _json(docs)}).fetchall()


def documents_in(run: StagedRun, path: Path) -> dict[str, list[Any]]:
    """Reads the columns `id`, `sample` and `doc` of one of the run's files."""
    found = run.scratch.execute("select id, sample, doc from read_parquet(?) where doc is not null", [str(path)])
    return {name: values.tolist() for name, values in found.fetchnumpy().items()}


def without_point_zero(run: StagedRun, kept: Iterable[str]) -> tuple[Path, int]:
    """Writes the run with 10 for each document such as 10.0, unless it is `kept`. Gives the file and its rows."""
    path = run.path.with_suffix(".whole.parquet")
    respelt = f"""case when regexp_full_match(doc, '-?[0-9]+\\.0') and doc not in (select {_TEXTS.format("kept")})
        then doc[:-3] else doc end"""
    select = f"select id, sample, {respelt} as doc, max(score) as score, place from read_parquet($old) group by all"
    given = {"old": str(run.path), "new": str(path), "kept": _json(kept)}
    [(rows,)] = run.scratch.execute(f"copy ({select} order by id) to $new (format parquet)", given).fetchall()
    return path, rows


def _json(texts: Iterable[str]) -> str:
    return msgspec.json.encode(list(texts)).decode()
