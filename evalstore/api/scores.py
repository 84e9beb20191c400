"""Methods that read scores. A dataset is `NAME` for its newest truth version, or `NAME@VERSION`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, overload

from evalstore.api.base import MetricName, Metrics, Names, StoreBase, When, Where
from evalstore.results import Rows
from evalstore.rows import ComparisonRow, FlipRow, GateRow, HistoryRow, ItemRow, LeaderboardRow, ScoreRow, SuiteRow


class ScoreMethods(StoreBase):
    def show(
        self, dataset: str, run: str, *, metric: Metrics = None, where: Where = None, by: str | None = None
    ) -> Rows[ScoreRow]:
        """Gives a run's default metrics, or the named ones. `run` is a run's name, or a model for its latest run.

        `where` keeps the items with those tags (a list means any of them), and `by` gives rows for each value of a tag.
        """
        from evalstore import arguments
        from evalstore.analysis import run_results
        from evalstore.scoring.slicing import Slicing

        return run_results.show(self._database, dataset, run, arguments.metrics(metric), Slicing.of(where, by))

    def items(
        self, dataset: str, run: str, *, metric: MetricName | None = None, where: Where = None, wrong: bool = False
    ) -> Rows[ItemRow]:
        """Lists a run's items with prediction and truth; with `wrong`, only those short of a full score."""
        from evalstore.analysis import run_results
        from evalstore.scoring.slicing import Slicing

        return run_results.items(self._database, dataset, run, metric, Slicing.of(where), wrong)

    @overload
    def leaderboard(
        self,
        dataset: str,
        *,
        metric: Metrics = None,
        where: Where = None,
        by: str | None = None,
        as_of: When | None = None,
        per_model: str | None = None,
        tags: Names = (),
        params: Mapping[str, object] | None = None,
        limit: int | None = None,
        significance: bool = False,
        shared_items: bool = False,
        average: None = None,
    ) -> Rows[LeaderboardRow]: ...
    @overload
    def leaderboard(
        self,
        dataset: str,
        *,
        metric: Metrics = None,
        where: Where = None,
        by: str | None = None,
        as_of: When | None = None,
        per_model: str | None = None,
        tags: Names = (),
        params: Mapping[str, object] | None = None,
        limit: int | None = None,
        significance: bool = False,
        shared_items: bool = False,
        average: str | None,
    ) -> Rows[LeaderboardRow] | Rows[SuiteRow]: ...
    def leaderboard(
        self,
        dataset: str,
        *,
        metric: Metrics = None,
        where: Where = None,
        by: str | None = None,
        as_of: When | None = None,
        per_model: str | None = None,
        tags: Names = (),
        params: Mapping[str, object] | None = None,
        limit: int | None = None,
        significance: bool = False,
        shared_items: bool = False,
        average: str | None = None,
    ) -> Rows[LeaderboardRow] | Rows[SuiteRow]:
        """Ranks runs on the first metric, best first. `per_model` is "latest" or "best".

        Only the runs that were asked the most items, the same ones, have a rank. `shared_items` scores and ranks all
        the runs on the items that they share.

        A pattern or a comma list of datasets is a suite: each model's latest runs are averaged, by `average` "macro"
        (the default) or "micro", and the rows are `SuiteRow`s.
        """
        from evalstore import arguments
        from evalstore.analysis import leaderboard
        from evalstore.scoring.slicing import Slicing

        request = leaderboard.Request(
            arguments.metrics(metric),
            Slicing.of(where, by),
            arguments.run_filter(as_of, tags, params),
            arguments.one_of("--per-model", per_model, ("latest", "best")),
            arguments.positive("--limit", limit),
            significance,
            shared_items,
        )
        if average is None and not any(mark in dataset for mark in "*,"):
            return leaderboard.leaderboard(self._database, dataset, request)
        from evalstore.analysis import suites

        micro = arguments.one_of("--average", average, ("macro", "micro")) == "micro"
        return suites.suite(self._database, dataset, request, micro)

    def history(
        self,
        dataset: str,
        *,
        model: str | None = None,
        metric: Metrics = None,
        where: Where = None,
        by: str | None = None,
        as_scored: bool = False,
    ) -> Rows[HistoryRow]:
        """Lists runs by date, all on one truth version. `as_scored` adds each run's value when it was ingested."""
        from evalstore import arguments
        from evalstore.analysis import history
        from evalstore.scoring.slicing import Slicing

        slicing = Slicing.of(where, by)
        return history.history(self._database, dataset, model, arguments.metrics(metric), slicing, as_scored)

    @overload
    def compare(
        self,
        dataset: str,
        a: str,
        b: str,
        *,
        metric: Metrics = None,
        where: Where = None,
        by: str | None = None,
        flips: Literal[False] = False,
    ) -> Rows[ComparisonRow]: ...
    @overload
    def compare(
        self,
        dataset: str,
        a: str,
        b: str,
        *,
        metric: Metrics = None,
        where: Where = None,
        by: str | None = None,
        flips: Literal[True],
    ) -> Rows[FlipRow]: ...
    def compare(
        self,
        dataset: str,
        a: str,
        b: str,
        *,
        metric: Metrics = None,
        where: Where = None,
        by: str | None = None,
        flips: bool = False,
    ) -> Rows[ComparisonRow] | Rows[FlipRow]:
        """Tests run `b` minus run `a`, paired by item; with `flips`, lists the items whose score differs."""
        from evalstore import arguments
        from evalstore.analysis import compare, run_results
        from evalstore.scoring.slicing import Slicing

        operation = run_results.flips if flips else compare.compare
        return operation(self._database, dataset, a, b, arguments.metrics(metric), Slicing.of(where, by))

    def gate(
        self,
        dataset: str,
        run: str,
        *,
        against: str | None = None,
        margin: float | Sequence[float] = 0.01,
        metric: Metrics = None,
        where: Where = None,
    ) -> Rows[GateRow]:
        """Says, for each metric, whether a run is shown to be no worse than a base by more than `margin`.

        `against` is a run or `tag:NAME`, by default the model's previous run. Without it, a run also fails if it is
        shown to be worse than the model's best run since the last one tagged "accepted". Several margins are paired
        with the metrics in order.
        """
        from evalstore import arguments
        from evalstore.analysis import gate
        from evalstore.scoring.slicing import Slicing

        margins = list(margin) if isinstance(margin, Sequence) else [margin]
        return gate.gate(self._database, dataset, run, against, margins, arguments.metrics(metric), Slicing.of(where))
