"""Whatever the order of edits, ingests and retractions, each version's scores are the oracle's and never move."""

from random import Random

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import evalstore
from oracles import TASKS, inputs
from oracles.agreement import assert_agrees
from oracles.views import SOURCES, assert_stored_scores_are_the_views

COMPUTED_ON_READ = {"qa": ["em@2"], "choice": ["macro_f1"], "ranking": ["bpref"], "matching": ["pass@1"]}
LABELS = ("answers", "answer", "relevant", "matches")


@pytest.fixture
def store(db):
    """A history makes many small calls, and a DuckDB file is opened anew for each."""
    with evalstore.open(":memory:" if db.endswith(".duckdb") else db) as opened:
        yield opened


class History(RuleBasedStateMachine):
    def __init__(self, store, task):
        super().__init__()
        self.store, self.task = store, task
        self.name = f"d{len(store.datasets())}"
        rng = Random(self.name)
        self.pool = inputs.TRUTH[task](rng, 12)
        self.versions, self.runs, self.hidden, self.seen = {}, {}, set(), {}
        self.options = {"task": task, **inputs.SETTINGS.get(task, {})}
        self.note(store.add_truth(self.name, self.pool[3:], **self.options), self.pool[3:])
        self.steps, self.deck, self.asked = 0, [], {}
        self.ingest(rng)
        self.ingest(rng)

    def note(self, result, truth):
        self.truth = self.versions[result[0].truth] = truth

    @rule(seed=st.integers(0, 2**32))
    def step(self, seed):
        """One rule deals all the steps, or Hypothesis would spend one of its few examples on repeating one."""
        rng = Random(f"{self.name} {self.steps} {seed}")
        self.steps += 1
        if not self.deck:
            steps = [
                self.edit,
                self.edit,
                self.replace,
                self.ingest,
                self.ingest,
                self.retract_or_restore,
                self.rescore,
            ]
            self.deck = rng.sample(steps, len(steps))
        self.deck.pop()(rng)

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
        self.note(self.store.add_truth(self.name, truth, edits="discard", **self.options), truth)

    def ingest(self, rng):
        rows = inputs.RUN[self.task](rng, self.pool, samples=rng.choice([1, 1, 2]))
        version, run = rng.choice(list(self.versions)), f"run{len(self.runs)}"
        self.store.ingest(f"{self.name}@{version}", rows, model=rng.choice("ab"), run=run)
        self.runs[run] = rows
        self.asked[run] = {row.get("id") for row in (*self.versions[version], *rows)}

    def expect(self, metric, label, run):
        """The oracle's score on the items that the run was asked, and on any copies of those."""
        truth = self.versions[label]
        texts = {row.get("text") for row in truth if "id" in row and row["id"] in self.asked[run]} - {None}
        asked = [row for row in truth if "id" not in row or row["id"] in self.asked[run] or row.get("text") in texts]
        return TASKS[self.task].expect(metric, asked, self.runs[run])

    def retract_or_restore(self, rng):
        run = rng.choice(sorted(self.hidden) or list(self.runs))
        self.store.retract(self.name, run, undo=run in self.hidden)
        self.hidden ^= {run}

    def rescore(self, rng):
        self.store.rescore(f"{self.name}@{rng.choice(list(self.versions))}", rebuild=rng.random() < 0.3)

    @invariant()
    def stored_scores_are_right_and_stay(self):
        rows = self.store.sql(f"select * from leaderboard_all where dataset = '{self.name}'")
        assert {row.run for row in rows if row.truth == list(self.versions)[-1]} == self.runs.keys() - self.hidden
        for row in rows:
            key = (row.truth, row.run, row.metric)
            if key not in self.seen:
                self.seen[key] = self.expect(row.metric, row.truth, row.run)
            assert_agrees(row, self.seen[key])
        assert_stored_scores_are_the_views(self.store, dict([*SOURCES[self.task].items()][-1:]))

    def teardown(self):
        metrics = [*SOURCES[self.task], *COMPUTED_ON_READ[self.task]]
        for label in self.versions:
            rows = self.store.leaderboard(f"{self.name}@{label}", metric=metrics)
            assert len(rows) == len(metrics) * len(self.runs.keys() - self.hidden)
            for row in rows:
                assert_agrees(row, self.expect(row.metric, label, row.run))


@pytest.mark.parametrize("task", TASKS)
def test_any_history(store, task):
    # The histories share a store, so each also shows that datasets leave one another alone.
    store.add_truth("bystander", [{"id": "q0", "answers": ["cat"]}])
    bounds = settings(
        max_examples=2,
        stateful_step_count=7,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: History(store, task), settings=bounds)
    assert sum(len(store.list_truth(row.dataset)) for row in store.datasets()) > 6, "too few steps were taken"
    assert store.check() == []
