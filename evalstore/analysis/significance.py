"""`leaderboard --significance`: the range of ranks that the data leaves open for each run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations

from evalstore.analysis.compare import LEVEL, items_needed, require_testable
from evalstore.db.catalog import Run
from evalstore.errors import counted
from evalstore.scoring.paired import panels
from evalstore.scoring.selection import Selection
from evalstore.scoring.stats.bootstrap import RESAMPLES
from evalstore.scoring.stats.paired import Difference, holm
from evalstore.scoring.summaries import Score
from evalstore.tasks.metric import Metric

Board = Sequence[tuple[Run, Score]]


def rank_ranges(
    selection: Selection, metric: Metric, boards: Mapping[str | None, Board]
) -> tuple[dict[tuple[str | None, int], tuple[int, int]], list[str]]:
    """The lowest and highest rank by slice and run id, and a sentence on each slice's leader."""
    require_testable(metric)
    ranked = {name: [pair for pair in board if pair[1].value is not None] for name, board in boards.items()}
    runs = [run for board in ranked.values() for run, _ in board]
    ranges, notes = {}, []
    by_slice = panels(selection.source, runs, metric, selection.slicing) if runs else {}
    for name, board in ranked.items():
        if not board:
            continue
        panel, tests = by_slice[name], {}
        for (i, (better, high)), (j, (worse, low)) in combinations(enumerate(board), 2):
            tests[i, j] = panel.test(worse, better, low, high)
        p_values = [1.0 if test is None or test.p_value is None else test.p_value for test in tests.values()]
        apart = {pair for pair, p_value in zip(tests, holm(p_values), strict=True) if p_value < LEVEL}
        below, above = Counter(i for i, _ in apart), Counter(j for _, j in apart)
        for place, (run, score) in enumerate(board):
            ranges[name, run.run_id] = (1 + above[place], len(board) - below[place])
            panel.fill_interval(run, score)
        if metric.is_pooled and 2 / (RESAMPLES + 1) * len(tests) >= LEVEL:
            selection.warnings.append(f"The bootstrap cannot separate as many as {len(tests):,} pairs. Use --limit 10.")
        if len(board) > 1:
            rivals = [j for j in range(1, len(board)) if (0, j) not in apart]
            prefix = f"{selection.slicing.by} = {name}: " if selection.slicing.by else ""
            notes.append(prefix + _sentence(board, rivals, tests[0, rivals[0]] if rivals else None))
    return ranges, notes


def _sentence(board: Board, rivals: Sequence[int], nearest: Difference | None) -> str:
    leader, score = board[0]
    if not rivals:
        return f"{leader.name} is better than every other run shown."
    others = f" and {counted(len(rivals) - 1, 'other run')}" if len(rivals) > 1 else ""
    needed = nearest and items_needed(nearest, score.n)
    outlook = f" About {needed:,} items could separate the first two." if needed and rivals[0] == 1 else ""
    return f"The data cannot tell {leader.name} from {board[rivals[0]][0].name}{others}.{outlook}"
