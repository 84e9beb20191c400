"""Whatever the order of edits, ingests and retractions, each version's scores are the oracle's and never move."""

from random import Random

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from oracles import TASKS, inputs
from oracles.agreement import assert_agrees, assert_board_agrees
from oracles.views import SOURCES, assert_stored_scores_are_the_views

SEEDS = st.integers(0, 2**32).map(Random)
COMPUTED_ON_READ = {"qa": ["em@2"], "choice": ["macro_f1"], "ranking": ["bpref"], "matching": ["pass@1"]}
LABELS = ("answers", "answer", "relevant", "matches")


class History(RuleBasedStateMachine):
    def __init__(self, store, task):
        super().__init__()
        self.store, self.task = store, task
        self.name = f"d{len(store.datasets())}"
        rng = Random(self.name)
        self.pool = inputs.TRUTH[task](rng, 12)
        self.versions, self.runs, self.hidden, self.seen = {}, {}, set(), {}
        self.note(store.add_truth(self.name, self.pool[3:], task=task), self.pool[3:])
        self.ingest(rng)

    def note(self, result, truth):
        self.truth = self.versions[result[0].truth] = truth

    @rule(rng=SEEDS)
    def edit(self, rng):
        rows = {row.get("id", row.get("target_id")): row for row in self.truth}
        edits = []
        # An edit of a duplicate query reaches its copies, which `replace` tries without that rule.
        texts = [row.get("text") for row in self.pool]
        single = [
            row for row in self.pool if "id" in row and (self.task != "matching" or texts.count(row["text"]) == 1)
        ]
        for item in rng.sample(single, 3):
            if (
                item["id"] in rows
                and len(single) - sum(row["id"] not in rows for row in single) > 4
                and rng.random() < 0.3
            ):
                edits.append({"id": rows.pop(item["id"])["id"], "drop": True})
            else:
                rows[item["id"]] = item | inputs.LABEL[self.task](rng, item)
                edits.append(rows[item["id"]])
        self.note(self.store.edit_truth(self.name, edits), list(rows.values()))

    @rule(rng=SEEDS)
    def replace(self, rng):
        """Each item takes any state that it ever had, or loses its label, and ties are made and broken."""
        truth = []
        for item in self.pool:
            if "id" not in item:
                truth.append(item | {"tie": rng.choice([None] * 6 + ["m", "n"])})
                continue
            states = [row for rows in self.versions.values() for row in rows if row.get("id") == item["id"]]
            state = rng.choice([item, *states])
            unlabelled = item["id"] != "q0" and rng.random() < 0.1
            truth.append({key: value for key, value in state.items() if not (unlabelled and key in LABELS)})
        self.note(self.store.add_truth(self.name, truth, task=self.task), truth)

    @rule(rng=SEEDS)
    def ingest(self, rng):
        rows = inputs.RUN[self.task](rng, self.pool, samples=rng.choice([1, 1, 2]))
        version, run = rng.choice(list(self.versions)), f"run{len(self.runs)}"
        self.store.ingest(f"{self.name}@{version}", rows, model=rng.choice("ab"), run=run)
        self.runs[run] = rows

    @precondition(lambda self: len(self.runs) > 1)
    @rule(rng=SEEDS)
    def retract_or_restore(self, rng):
        run = rng.choice(list(self.runs)[1:])
        self.store.retract(self.name, run, undo=run in self.hidden)
        self.hidden ^= {run}

    @rule(rng=SEEDS)
    def rescore(self, rng):
        self.store.rescore(f"{self.name}@{rng.choice(list(self.versions))}", rebuild=rng.random() < 0.3)

    @invariant()
    def stored_scores_are_right_and_stay(self):
        rows = self.store.sql(f"select * from leaderboard_all where dataset = '{self.name}'")
        assert {row.run for row in rows if row.truth == list(self.versions)[-1]} == self.runs.keys() - self.hidden
        for row in rows:
            key = (row.truth, row.run, row.metric)
            if key not in self.seen:
                self.seen[key] = TASKS[self.task].expect(row.metric, self.versions[row.truth], self.runs[row.run])
            assert_agrees(row, self.seen[key])
        assert_stored_scores_are_the_views(self.store, dict([*SOURCES[self.task].items()][-1:]))

    def teardown(self):
        visible = {run: rows for run, rows in self.runs.items() if run not in self.hidden}
        metrics = [*SOURCES[self.task], *COMPUTED_ON_READ[self.task]]
        for label, truth in self.versions.items():
            assert_board_agrees(self.store, f"{self.name}@{label}", self.task, truth, visible, metrics)


@pytest.mark.parametrize("task", TASKS)
def test_any_history(store, task):
    # The histories share a store, so each also shows that datasets leave one another alone.
    store.add_truth("bystander", [{"id": "q0", "answers": ["cat"]}])
    bounds = settings(
        max_examples=2,
        stateful_step_count=10,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: History(store, task), settings=bounds)
