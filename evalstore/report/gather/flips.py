"""The items whose score differs between two runs, as many as a budget of bytes holds."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import permutations

import msgspec
import numpy as np
from msgspec import Struct

from evalstore import numbers
from evalstore.analysis.run_results import depth_for
from evalstore.db.catalog import Run
from evalstore.report.gather.cards import Card, Cards, Side
from evalstore.report.limits import FLIPS_EACH_WAY
from evalstore.scoring.answers import Answers
from evalstore.scoring.paired import PairedScores
from evalstore.scoring.selection import Selection
from evalstore.scoring.stats.paired import ROUNDING

# Two places among the runs on offer.
Pair = tuple[int, int]


class Wins(Struct):
    """The items on which the second run of a pair is better than the first."""

    total: int
    items: list[int]  # the first few, by their place in the truth; the largest difference first


def wins(panel: PairedScores, runs: Sequence[Run]) -> dict[Pair, Wins]:
    found = {}
    for (i, a), (j, b) in permutations(enumerate(runs), 2):
        if a.run_id in panel.values and b.run_id in panel.values:
            gains = (panel.values[b.run_id] - panel.values[a.run_id]) * (-1 if panel.metric.lower_is_better else 1)
            won = np.flatnonzero(gains > ROUNDING)
            found[i, j] = Wins(len(won), won[np.argsort(-gains[won], kind="stable")][:FLIPS_EACH_WAY].tolist())
    return found


def cards_within(
    budget: int, selection: Selection, panel: PairedScores, runs: Sequence[Run], won: dict[Pair, Wins]
) -> dict[int, Card]:
    """Gives every pair its first item, then its second, and so on. Cuts each list in `won` to the items that fit."""
    blank, sides = _candidates(selection, panel, runs, won)
    cards: dict[int, Card] = {}
    fitting = dict.fromkeys(won, 0)
    for depth in range(FLIPS_EACH_WAY):
        for pair, of_pair in won.items():
            if fitting[pair] < depth or len(of_pair.items) <= depth:
                continue
            place = of_pair.items[depth]
            fresh = {run: sides[place, run] for run in pair if run not in blank[place].answers}
            cost = _size(fresh) + (0 if place in cards else _size(blank[place]))
            if cost <= budget:
                budget -= cost
                cards.setdefault(place, blank[place]).answers.update(fresh)
                fitting[pair] += 1
    for pair, of_pair in won.items():
        del of_pair.items[fitting[pair] :]
    return cards


def _candidates(
    selection: Selection, panel: PairedScores, runs: Sequence[Run], won: dict[Pair, Wins]
) -> tuple[dict[int, Card], dict[tuple[int, int], Side]]:
    """Cards without answers by item, and the answers by item and run. One run's predictions are in memory at a time."""
    if not any(of_pair.items for of_pair in won.values()):
        return {}, {}
    answers, maker = Answers(selection.session, selection.version), Cards(selection)
    blank, sides = {}, {}
    for index, run in enumerate(runs):
        places = {place for pair, of_pair in won.items() if index in pair for place in of_pair.items}
        samples = answers.of(run, depth_for(selection, panel.metric)) if places and run.location is None else {}
        for place in places:
            item_truth_id = int(panel.item_truth_ids[place])
            item_truth = answers.item_truths[item_truth_id]
            if place not in blank:
                blank[place] = maker.card(item_truth)
            if run.location is None:
                side = maker.answer(item_truth, samples.get(item_truth_id, []))
            else:
                side = Side([], note="Its predictions lie outside the store.")
            side.score = numbers.item_score(float(panel.values[run.run_id][place]))
            sides[place, index] = side
    return blank, sides


def _size(part: object) -> int:
    """In a page, JSON spells each of HTML's special characters with six bytes."""
    encoded = msgspec.json.encode(part)
    return len(encoded) + 5 * sum(map(encoded.count, b"<>&'"))
