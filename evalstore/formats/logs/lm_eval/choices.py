"""Reads the options, log-likelihoods and gold option of a multiple-choice task's samples."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from msgspec import Struct

from evalstore.errors import InputError
from evalstore.formats.logs.base import finite
from evalstore.formats.logs.lm_eval.records import Sample, TaskConfig

_UNLABELLED = ("-1", "", "None")
_BUILT_IN = {"acc": "accuracy", "acc_norm": "accuracy_norm"}


class Choice(Struct):
    options: tuple[str, ...]
    logits: list[float]
    gold: int | None = None


def read_choices(samples: Sequence[Sample], config: TaskConfig) -> list[Choice] | None:
    """Reads each sample's options, log-likelihoods and gold option, if the task asks for one option of several."""
    if config.output_type not in ("multiple_choice", None):
        return None
    choices = []
    for sample in samples:
        choice = _choice(sample, required=config.output_type is not None and config.process_results is None)
        if choice is None:
            return None
        choices.append(choice)
    _remove_delimiter(choices, config)

    golds = _golds(samples, choices, config)
    if golds is None:
        return None
    # A task's own scoring function may give its target another meaning, as TruthfulQA's mc2 does.
    scored_as_usual = config.output_type is not None and config.process_results is None
    if not scored_as_usual and _agreements(samples, choices, golds) < len(samples):
        return None
    return [Choice(choice.options, choice.logits, gold) for choice, gold in zip(choices, golds, strict=True)]


def built_in_metric(name: str, samples: Sequence[Sample], choices: list[Choice]) -> str | None:
    """Names the metric of ours that gives every sample the score that this logged metric does."""
    metric = name.partition("/")[2]
    if metric in _BUILT_IN and _agreements(samples, choices, [c.gold for c in choices], metric) == len(samples):
        return _BUILT_IN[metric]
    return None


def _choice(sample: Sample, *, required: bool) -> Choice | None:
    arguments = sample.row.arguments
    requests = [list(request.values()) for request in arguments.values()] if isinstance(arguments, dict) else arguments
    texts = [request[:2] for request in requests if isinstance(request, list) and len(request) >= 2]
    pairs = [(context, option) for context, option in texts if isinstance(option, str)]
    logits = [logit for response in sample.row.filtered_resps if (logit := _logit(response)) is not None]
    if not 0 < len(pairs) == len(requests) == len(logits) == len(sample.row.filtered_resps):
        if required:
            raise InputError(f"{sample.place}: expected one log-likelihood in filtered_resps for each of the options.")
        return None
    if "acc_mutual_info" in sample.scores:  # the options are asked for a second time, without the question
        pairs, logits = pairs[: len(pairs) // 2], logits[: len(logits) // 2]
    # Where the options are contexts, as in WinoGrande, the log does not say which is the gold one.
    if not pairs or any(context != pairs[0][0] for context, _ in pairs) or (len(pairs) == 1 and not required):
        return None
    return Choice(tuple(option for _, option in pairs), logits)


def _logit(response: object) -> float | None:
    if not isinstance(response, list) or len(response) != 2 or not isinstance(response[0], str | int | float):
        return None
    try:
        return float(response[0])
    except (ValueError, OverflowError):
        return None


def _remove_delimiter(choices: list[Choice], config: TaskConfig) -> None:
    """Strips the options' delimiter, which `acc_norm` does not count. A chat template may have left it out."""
    delimiter = config.target_delimiter
    if all(list(choice.options) == config.doc_to_choice for choice in choices):
        return
    if all(option.startswith(delimiter) for choice in choices for option in choice.options):
        for choice in choices:
            choice.options = tuple(option.removeprefix(delimiter) for option in choice.options)


def _golds(samples: Sequence[Sample], choices: list[Choice], config: TaskConfig) -> list[int | None] | None:
    """Reads each target as an index or an option's text. From 0.4.3 "1" may be either, and the scores decide."""
    by_index: list[int | None] = []
    by_text: list[int | None] = []
    for sample, choice in zip(samples, choices, strict=True):
        target = sample.row.target
        text = str(target)
        named = choice.options.index(text) if isinstance(target, str) and text in choice.options else None
        if named is None and text.startswith("[") and text.endswith("]"):
            return None
        number = int(text) if re.fullmatch(r"[0-9]{1,6}", text) else {"False": 0, "True": 1}.get(text)
        index = number if number is not None and number < len(choice.options) else None
        by_index.append(named if index is None else index)
        by_text.append(index if named is None else named)
    if all(gold is None for gold in by_index) and any(str(sample.row.target) not in _UNLABELLED for sample in samples):
        return None

    doc, field = samples[0].row.doc, config.doc_to_target
    is_text_field = isinstance(doc, dict) and isinstance(field, str) and isinstance(doc.get(field), str)
    readings = (by_text, by_index) if is_text_field else (by_index, by_text)
    return max(readings, key=lambda golds: _agreements(samples, choices, golds))


def _agreements(
    samples: Sequence[Sample], choices: list[Choice], golds: list[int | None], named: str | None = None
) -> int:
    """Counts the logged accuracies that these gold options would give."""
    agreeing = 0
    for sample, choice, gold in zip(samples, choices, golds, strict=True):
        metric, logits = named or ("acc" if "acc" in sample.scores else "acc_norm"), choice.logits
        if metric == "acc_norm":
            logits = [logit / max(len(option), 1) for logit, option in zip(logits, choice.options, strict=True)]
        keys = [(math.isnan(logit), logit) for logit in logits]  # NumPy's argmax takes the first NaN
        best = max(range(len(keys)), key=keys.__getitem__)
        agreeing += finite(sample.scores.get(metric)) == (best == gold)
    return agreeing
