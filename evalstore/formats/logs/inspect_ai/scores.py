"""Reads the scores of an Inspect log's samples, and matches them with the figures in its header."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from typing import NamedTuple, TypeAlias

from evalstore.errors import counted, some
from evalstore.formats.logs.base import as_text, finite, metric_name
from evalstore.formats.logs.figures import Recount, mean_of_items, same_figure
from evalstore.formats.logs.inspect_ai.records import Figure, Header, Headline, Sample, Score, ScoreSummary
from evalstore.records import LoggedMetric, LoggedSample, Warn

_Key: TypeAlias = tuple[str, str | None]  # a scorer, and the key where its scores are dictionaries

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_MEANS = ("accuracy", "mean")
_SPREADS = re.compile(r".*stderr.*|.*std|var|ci_.*")
# Inspect leaves out a sample whose score is NaN. With one of these reasons that is a failure, and not on purpose.
_FAILURES = ("grader_failed", "scoring_failed", "invalid_response_format", "refusal", "no_response")


class _Reported(NamedTuple):
    """A figure of the header."""

    key: _Key
    name: str
    reducer: str
    value: float | None
    is_mean: bool  # of the items' scores, once the reducer has made one of each item's epochs


class Scores:
    """Gathers a log's scores. Give it every sample, and then ask for `metrics`, which completes the samples."""

    def __init__(self, source: str, header: Header) -> None:
        self._source, self._header, self._task = source, header, header.eval.task
        self._summaries = header.summaries()
        self._figures = [_reported(each, *entry) for each in self._summaries for entry in each.metrics.items()]
        named = (header.results and header.results.headline) or header.eval.headline_metric
        self._headline = self._find(named or Headline()) or self._find(Headline())
        self.has_headline = named is not None
        self._counted: dict[_Key, list[tuple[str, float]]] = defaultdict(list)  # as Inspect counts them
        self._readable: dict[_Key, None] = {}
        self._unreadable: dict[_Key, dict[str, None]] = defaultdict(dict)
        self._samples: list[tuple[LoggedSample, set[_Key] | None]] = []  # each with the scores that failed, or all
        self._invalidated = self._edited = 0

    def given(self, sample: Sample) -> dict[str, Score]:
        if sample.score and not sample.scores:
            return {self._summaries[0].name if self._summaries else "score": sample.score}
        return sample.scores or {}

    def add(self, sample: Sample, logged: LoggedSample) -> None:
        failed: set[_Key] = set()
        for scorer, score in (given := self.given(sample)).items():
            self._edited += bool(score.history)
            for key, value in score.value.items() if isinstance(score.value, dict) else [(None, score.value)]:
                if (number := _number(value)) is not None:
                    logged.scores[_name((scorer, key))] = number
                    self._readable[scorer, key] = None
                    self._counted[scorer, key].append((logged.id, number))
                elif isinstance(value, str | list | dict):
                    self._unreadable[scorer, key][as_text(value)[:40]] = None
                    self._counted[scorer, key].append((logged.id, 0))
                    failed.add((scorer, key))
                elif score.reason in _FAILURES or (isinstance(value, float) and math.isinf(value)):
                    failed.add((scorer, key))
        self._invalidated += sample.invalidation is not None
        is_cut_short = logged.errored or (not given and self._header.status != "success")
        self._samples.append((logged, None if is_cut_short else failed))

    def metrics(self, warn: Warn) -> tuple[list[LoggedMetric], dict[str, list[Recount]]]:
        """Declares the metrics, with the headline's first, and marks the samples that each leaves out on purpose."""
        keys = self._keys(warn)
        metrics, recounts = [], {}
        for key in keys:
            for logged, failed in self._samples:
                if failed is not None and failed.isdisjoint((key, (key[0], None))):
                    logged.scores.setdefault(_name(key), None)
            metric, recounts[_name(key)] = self._metric(key, key == keys[0], warn)
            metrics.append(metric)
        if (headline := self._headline) and headline.key not in keys and keys:
            self.has_headline = False
            self._warn_of_figure(headline, keys[0], warn)
        return metrics, recounts

    def _find(self, named: Headline) -> _Reported | None:
        for summary in self._summaries:
            own = ((named.scorer, summary.scorer), (named.score, summary.name), (named.reducer, summary.reducer))
            if all(wanted in (None, found) for wanted, found in own):
                for name, figure in summary.metrics.items():
                    if named.metric == name or (named.metric is None and not _SPREADS.fullmatch(name)):
                        return _reported(summary, name, figure)
        return None

    def _keys(self, warn: Warn) -> list[_Key]:
        source, task, readable = self._source, self._task, self._readable
        for key, values in self._unreadable.items():
            outcome = "they count as 0" if key in readable else "the metric is skipped"
            warn(f"{source}: {_name(key)} of task {task!r} has unreadable scores, so {outcome}: {some(values, 3)}.")
        listed = [_key(summary) for summary in self._summaries]
        scorers = [*(scorer for scorer, _ in listed), *(scorer.name for scorer in self._header.eval.scorers or [])]
        if not readable and all(logged.errored for logged, _ in self._samples):
            readable = dict.fromkeys(listed or [(scorer, None) for scorer in scorers])
        if unscored := set(scorers) - {scorer for scorer, _ in [*readable, *self._unreadable]}:
            warn(f"{source}: skipped {some(sorted(unscored))} of task {task!r}, which scored no sample.")
        by_scorer = [key for scorer in scorers for key in (*listed, *readable) if key[0] == scorer]
        first = [self._headline.key] if self._headline else []
        return [key for key in dict.fromkeys([*first, *by_scorer, *readable]) if key in readable]

    def _metric(self, key: _Key, is_first: bool, warn: Warn) -> tuple[LoggedMetric, list[Recount]]:
        mean = mean_of_items(self._counted[key])
        figures = [figure for figure in self._figures if figure.key == key and not _SPREADS.fullmatch(figure.name)]
        means = [each for each in figures if each.is_mean] or [e for e in figures if same_figure(mean, e.value)]
        reported = min(means, key=lambda figure: figure.reducer != "mean", default=None)
        main = self._headline if self._headline and self._headline.key == key else reported or next(iter(figures), None)
        built_in = self._built_in(main) if main and is_first else None
        if main and main.value is not None and not (reported and same_figure(main.value, reported.value)):
            self._warn_of_figure(main, key, warn, built_in)

        errors = sum(failed is None and _name(key) not in logged.scores for logged, failed in self._samples)
        causes = [f"Inspect leaves out {counted(errors, 'errored sample')}, counted as 0 here"] if errors else []
        if self._invalidated:
            causes.append(f"Inspect's figure still counts {counted(self._invalidated, 'invalidated sample')}")
        recounts = [Recount(mean, "; ".join(causes) or "Inspect leaves out the samples that it failed to score")]
        if reported and reported.reducer != "mean":
            equal = f"; {built_in} is our metric for its figure" if built_in and reported == main else ""
            cause = f"Inspect reduces epochs with {as_text(reported.reducer)!r}, and this is their mean{equal}"
            recounts.append(Recount(reported.value, cause))
        elif reported and self._edited:
            recounts.append(Recount(reported.value, "scores were edited, and Inspect's figure was not computed again"))
        return LoggedMetric(_name(key), reported.value if reported else None, built_in=built_in), recounts

    def _built_in(self, figure: _Reported) -> str | None:
        """Names the pass@K or pass^K that gives a figure under another reducer than the mean."""
        by_item = defaultdict(list)
        for item_id, score in self._counted[figure.key]:
            by_item[item_id].append(score)
        scores = [score for own in by_item.values() for score in own]
        if figure.reducer == "mean" or not scores or min(scores) < 0 or max(scores) > 1:
            return None
        epochs = min(map(len, by_item.values()))
        usual = {"max": "pass_at", "at_least_1": "pass_at", "min": "pass_k", f"at_least_{epochs}": "pass_k"}
        reducer = f"{usual[figure.reducer]}_{epochs}" if figure.reducer in usual else figure.reducer
        if not (named := re.fullmatch(r"pass_(at|k)_([1-9][0-9]{0,5})", reducer)) or (k := int(named[2])) > epochs:
            return None

        def chance(own: list[float]) -> float:
            right, draws = own.count(1), math.comb(len(own), k)
            return 1 - math.comb(len(own) - right, k) / draws if named[1] == "at" else math.comb(right, k) / draws

        value = mean_of_items((item_id, chance(own)) for item_id, own in by_item.items())
        return f"pass{'@' if named[1] == 'at' else '^'}{k}" if same_figure(value, figure.value) else None

    def _warn_of_figure(self, figure: _Reported, key: _Key, warn: Warn, built_in: str | None = None) -> None:
        under = "" if figure.reducer == "mean" else f" under the reducer {as_text(figure.reducer)!r}"
        value = "NaN" if figure.value is None else f"{figure.value:.4g}"
        equal = f" {built_in} is our metric for its figure." if built_in else ""
        warn(
            f"{self._source}: Inspect reports {as_text(figure.name)} {value}{under} for task "
            f"{self._task!r}, whereas {_name(key)} is the mean of the samples' scores.{equal}"
        )


def _reported(summary: ScoreSummary, name: str, figure: Figure) -> _Reported:
    key, params = _key(summary), figure.params
    inner = params.get("metric") or params.get("agg")
    wraps_mean = isinstance(inner, dict) and str(inner.get("name")).rpartition("/")[2] in _MEANS
    if figure.group == "grouped":
        is_total = name.rpartition("grouped_")[2] == params.get("all_label", "all")
        is_mean = wraps_mean and is_total and params.get("all", "samples") == "samples"
    elif "agg" in params and isinstance(part := params.get("key"), str):  # `aggregate`, of one key of the scores
        key, is_mean = (key[0], part), wraps_mean and params.get("on_missing") != "zero"
    else:
        is_mean = figure.group is None and name.rpartition("/")[2] in _MEANS
    return _Reported(key, name, summary.reducer or "mean", finite(figure.value), is_mean)


def _number(value: object) -> float | None:
    """Reads a score as Inspect's `value_to_float` does, but returns None, not 0, for what it cannot read."""
    return _GRADES[value] if isinstance(value, str) and value in _GRADES else finite(value)


def _name(key: _Key) -> str:
    return metric_name("inspect", key[0] if key[1] is None else f"{key[0]}.{key[1]}")


def _key(summary: ScoreSummary) -> _Key:
    return (summary.name, None) if summary.scorer in (None, summary.name) else (summary.scorer or "", summary.name)
