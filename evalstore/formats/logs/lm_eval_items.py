"""Makes items of lm-evaluation-harness's documents, alike whatever the model, prompt or harness version."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from msgspec import Struct

from evalstore.errors import InputError
from evalstore.formats.cells import clean
from evalstore.formats.logs.fields import DESCRIPTIVE_FIELDS, as_text, finite, tags_of
from evalstore.formats.logs.lm_eval_records import Sample, TaskConfig
from evalstore.records import Item

_QUESTION_FIELDS = ("question", "query", "problem", "prompt", "input", "goal", "sent1", "sentence", "text")
_ID_FIELDS = frozenset({"id", "idx", "ind", "index", "uid", "qid", "question_id"})
_LABEL_FIELDS = frozenset(
    {"answer", "answers", "answerkey", "answer_idx", "answer_index", "correct_answer", "cop", "gold"}
    | {"label", "labels", "target", "targets", "solution", "explanation", "exp"}
)
_TEMPLATE_CODE = re.compile(r"\{[{%]([^{}]*)[}%]\}")
_OBJECT_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]+>")  # images are logged as Python prints them
_UNLABELLED = ("-1", "", "None")


class Choice(Struct):
    options: tuple[str, ...]
    logits: list[float]
    gold: int | None = None


def label_fields(config: TaskConfig) -> frozenset[str]:
    """Fields that are no part of the input, so that a corrected label does not look like another question."""
    if not isinstance(config.doc_to_target, str) or config.doc_to_target.startswith(("def ", "<function")):
        return _LABEL_FIELDS  # a function may well read the input too
    only_in_target = _names_in(config.doc_to_target) - _names_in(config.doc_to_text) - _names_in(config.doc_to_choice)
    return _LABEL_FIELDS | only_in_target


def item_of(sample: Sample, choice: Choice | None, labels: frozenset[str], tag_columns: Sequence[str]) -> Item:
    row = sample.row
    doc = row.doc if isinstance(row.doc, dict) else {"text": row.doc}
    options = choice.options if choice else ()
    return Item(
        id=clean(str(row.doc_id)),
        question=_question(doc, options, labels),
        options=tuple(map(clean, options)) or None,
        choice=choice.gold if choice else None,
        # From 0.4.3 the harness itself logs `str(target)`.
        target=None if choice or row.target is None else clean(str(row.target)),
        tags=tags_of(doc, tag_columns),
    )


def choices_of(samples: Sequence[Sample], config: TaskConfig) -> list[Choice] | None:
    """Each sample's options, log-likelihoods and gold option, if the task asks for one option of several."""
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


def _names_in(template: object) -> set[str]:
    if not isinstance(template, str):
        return set()
    code = " ".join(_TEMPLATE_CODE.findall(template)) or template
    return set(re.findall(r"\w+", code.lower()))


def _question(doc: dict[str, object], options: tuple[str, ...], labels: frozenset[str]) -> str | None:
    """The document's main text, then a line for each other field that the options do not already hold."""
    left_out = labels | _ID_FIELDS | DESCRIPTIVE_FIELDS
    fields = {
        name: as_text(value)
        for name, value in doc.items()
        if name.lower() not in left_out and value not in (None, "", list(options), *options)
    }
    main = next((name for name in _QUESTION_FIELDS if name in fields), None)
    lines = [fields.pop(main)] if main else []
    lines += [f"{clean(name)}: {text}" for name, text in sorted(fields.items())]
    return _OBJECT_ADDRESS.sub(">", "\n".join(lines)) or None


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
    """`acc_norm` divides by the length without it. Under a chat template the harness may not have added it."""
    delimiter = config.target_delimiter
    if all(list(choice.options) == config.doc_to_choice for choice in choices):
        return
    if all(option.startswith(delimiter) for choice in choices for option in choice.options):
        for choice in choices:
            choice.options = tuple(option.removeprefix(delimiter) for option in choice.options)


def _golds(samples: Sequence[Sample], choices: list[Choice], config: TaskConfig) -> list[int | None] | None:
    """A target is an index or an option's text, and from 0.4.3 "1" may be either: the harness's scores decide."""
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


def _agreements(samples: Sequence[Sample], choices: list[Choice], golds: list[int | None]) -> int:
    """How many of the logged accuracies these gold options would give."""
    agreeing = 0
    for sample, choice, gold in zip(samples, choices, golds, strict=True):
        metric, logits = "acc", choice.logits
        if metric not in sample.scores:
            metric = "acc_norm"
            logits = [logit / max(len(option), 1) for logit, option in zip(logits, choice.options, strict=True)]
        keys = [(math.isnan(logit), logit) for logit in logits]  # NumPy's argmax takes the first NaN
        best = max(range(len(keys)), key=keys.__getitem__)
        agreeing += finite(sample.scores.get(metric)) == (best == gold)
    return agreeing
