"""`truth suspects`: items on which the best models agree against the truth."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

from evalstore import arguments
from evalstore.analysis.leaderboard import best_first, chosen_runs
from evalstore.analysis.run_results import item_values
from evalstore.db.catalog import Run
from evalstore.db.database import Database
from evalstore.errors import counted, some
from evalstore.results import Rows
from evalstore.rows import Answer, SuspectRow, fields_of
from evalstore.scoring.answers import Answers, Sample
from evalstore.scoring.selection import Selection, open_selection
from evalstore.tasks.base import ItemTruth
from evalstore.text.normalizers import normalizer


def suspects(database: Database, dataset: str, top: int) -> Rows[SuspectRow]:
    arguments.positive("--top", top)
    with open_selection(database, dataset) as selection:
        (primary,) = selection.metrics([])
        if outside := [run.name for run in selection.runs if run.location is not None]:
            selection.warnings.append(f"Left out, because their predictions lie outside the store: {some(outside)}.")
        selection.runs = [run for run in selection.runs if run.location is None]
        runs = chosen_runs(selection, arguments.RunFilter(), "best", primary)
        scores = selection.scores(runs, [primary])[None]
        best = [run for run, _ in best_first([(run, scores[run.run_id, primary.metric_id]) for run in runs])][:top]
        answers = Answers(selection.session, selection.version)
        judge = _Judge(selection, answers)
        votes: dict[int, dict[Hashable, list[Answer]]] = defaultdict(lambda: defaultdict(list))
        for run in best:
            samples = answers.of(run, depth=1)
            accepted = judge.accepted_by_harness(run)
            for item_truth_id in answers.item_truths:
                vote = judge.vote(samples.get(item_truth_id, []))
                if vote is not None and item_truth_id not in accepted and judge.rejects(item_truth_id, vote[0]):
                    votes[item_truth_id][vote[0]].append(vote[1])
        rows = []
        for item_truth_id, item_truth in answers.item_truths.items():
            voters = max(votes[item_truth_id].values(), key=len, default=[])
            if 2 * len(voters) > len(best):
                truth, proposed = answers.truth_answer(item_truth_id), max(voters, key=voters.count)
                rows.append(
                    SuspectRow(
                        item_truth.item.id, truth, proposed, len(voters), len(best), answers.input_of(item_truth_id)
                    )
                )
    bracketed = [row.item for row in rows if str(row.proposed).startswith("[")]
    if bracketed and selection.version.dataset.task == "ranking":
        selection.warnings.append(
            f"The document proposed for {some(bracketed)} could be read as a list. Edit with --map doc_id=proposed."
        )
    if 0 < len(best) < 3:
        selection.warnings.append(f"With {counted(len(best), 'model')}, agreement says little about the labels.")
    return Rows(
        sorted(rows, key=lambda row: -row.agreeing),
        fields_of(SuspectRow),
        title=selection.title,
        notes=[f"{counted(len(rows), 'item')} to review, by the agreement of {', '.join(run.name for run in best)}."]
        if best
        else [],
        warnings=selection.warnings,
    )


class _Judge:
    """Says, for the dataset's task, when two answers are one and when the truth rejects it."""

    def __init__(self, selection: Selection, answers: Answers) -> None:
        self._selection, self._answers, self._task = selection, answers, selection.version.dataset.task
        name = selection.version.settings.normalizer
        self._normalize: Callable[[str], str] = normalizer(name) if name else str.strip

    def vote(self, samples: Sequence[Sample]) -> tuple[Hashable, Answer] | None:
        """A run's most frequent answer: what makes it the same as another's, and the form that `truth edit` reads."""
        if self._task == "matching":
            given = [tuple(sorted(sample.answers)) for sample in samples] or [()]
            targets = Counter(given).most_common(1)[0][0]
            return targets, list(targets)
        texts = [sample.answers[0] for sample in samples if sample.status == "answered" and sample.answers]
        if not texts:
            return None
        keys = [self._normalize(text) if self._task in ("qa", "scores") else text for text in texts]
        key = Counter(keys).most_common(1)[0][0]
        text = texts[keys.index(key)]
        if self._task == "qa" and (not key or text.lstrip().startswith(("[", "{"))):
            # A blank cell would mean "keep", and a bracket a list.
            return key, [text] if key else []
        return key, text

    def rejects(self, item_truth_id: int, answer: Hashable) -> bool:
        item_truth: ItemTruth = self._answers.item_truths[item_truth_id]
        truth = self._answers.truth_answer(item_truth_id)
        if isinstance(answer, tuple):
            accepted = {target.target for target in item_truth.accepted}
            return not accepted.issuperset(answer) if answer else bool(accepted)
        if self._task == "qa":
            return answer not in ({self._normalize(text) for text in truth or ()} - {""} or {""})
        return answer not in truth if isinstance(truth, list) else answer != truth

    def accepted_by_harness(self, run: Run) -> set[int]:
        """Only the harness can judge a logged answer."""
        if self._task != "scores":
            return set()
        values = item_values(self._selection, run, self._selection.metrics([])[0])
        return {item_truth_id for item_truth_id, score in values.items() if score is None or score[0] > 0}
