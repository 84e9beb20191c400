"""Everything that the page shows of one dataset."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from evalstore.analysis import history
from evalstore.db.catalog import Version
from evalstore.report.gather import board, curves, pairs, slices, timeline, versions
from evalstore.report.limits import Limits
from evalstore.rows import HistoryRow
from evalstore.scoring.selection import Selection


class Section(Struct, kw_only=True):
    version: Version
    newest: str  # the label of the dataset's newest version
    runs: int
    models: list[str]  # by their best run
    board: board.Board
    history: list[HistoryRow]
    truth_changes: list[timeline.TruthChange]
    heat_maps: list[slices.HeatMap]
    truth_versions: list[Version]
    steps: list[versions.Step]
    side_by_side: pairs.SideBySide | None
    thresholds: curves.Curves | None
    calibration: curves.Curves | None
    warnings: list[str]
    left_out: list[str]


def gather(selection: Selection, named: Sequence[object], with_items: bool, limits: Limits) -> Section:
    left_out: list[str] = []
    wanted = named or board.default_metrics(selection)
    metrics = selection.metrics(wanted)
    ranking = board.gather(selection, wanted, left_out)
    # Later steps score fewer runs, and would say the same of them again.
    warnings = list(dict.fromkeys(selection.warnings))
    scored = board.scored_runs(selection, ranking)
    offered = board.offered_runs(scored, limits.offered)
    leaders = board.best_of_each_model(scored)
    heat_maps = slices.gather(selection, leaders[: limits.offered], metrics[0], limits, left_out) if leaders else []
    if heat_maps and len(leaders) > limits.offered:
        left_out.append(f"The heat maps have the best {limits.offered} of {len(leaders):,} models.")
    compared = board.compared_metrics(metrics, bool(named))
    item_bytes = limits.item_bytes if with_items else None
    side_by_side = pairs.gather(selection, offered, compared, ranking.metrics, item_bytes, left_out)
    if side_by_side and len(offered) < len(scored):
        left_out.append(f"{len(offered)} of {len(scored):,} runs can be set side by side.")
    if len(selection.runs) > limits.runs:
        left_out.append(
            f"Of {len(selection.runs):,} runs, the leaderboard has the best {limits.runs:,} "
            f"and the history chart the newest {limits.runs:,}."
        )
    models = list(dict.fromkeys(entry[0].model for entry in ranking.entries))
    del ranking.entries[limits.runs :]
    listed, steps = versions.gather(selection, wanted[0], with_items, limits, left_out)
    task = selection.version.dataset.task
    return Section(
        version=selection.version,
        newest=listed[0].label,
        runs=len(selection.runs),
        models=models,
        board=ranking,
        history=list(history.of_selection(selection, None, wanted[:1], as_scored=bool(steps)))[-limits.runs :],
        truth_changes=timeline.truth_changes(selection),
        heat_maps=heat_maps,
        truth_versions=listed,
        steps=steps,
        side_by_side=side_by_side,
        thresholds=curves.thresholds(selection, scored, metrics[0], left_out) if task == "qa" else None,
        calibration=curves.calibration(selection, scored, left_out) if task == "choice" else None,
        warnings=warnings,
        left_out=left_out,
    )
