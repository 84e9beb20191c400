"""Makes items and predictions of HELM's instances and requests."""

from __future__ import annotations

from collections.abc import Sequence

from evalstore.formats.cells import clean
from evalstore.formats.logs.fields import answers_text, as_text, checked
from evalstore.formats.logs.helm_records import Completion, Instance, RequestState, Token
from evalstore.records import Item


def golds_of(instance: Instance) -> list[int]:
    return [index for index, reference in enumerate(instance.references) if "correct" in reference.tags]


def item_of(instance: Instance, *, is_choice: bool) -> Item:
    texts = [clean(reference.text) for reference in instance.references]
    golds = golds_of(instance)
    splits = {"split": instance.split, "sub_split": instance.sub_split}
    return Item(
        id=clean(instance.id),
        question=_input_text(instance.input),
        # References that are all correct are answers, not options.
        options=tuple(texts) if is_choice or len(golds) < len(texts) else None,
        choice=golds[0] if is_choice else None,
        target=None if is_choice else answers_text([texts[index] for index in golds]),
        tags={name: clean(value) for name, value in splits.items() if value},
    )


def prediction_of(states: Sequence[RequestState]) -> str | None:
    """The first completion. A request for a reference only echoes its prompt."""
    completions = (state.result.completions for state in states if state.reference_index is None)
    return next((clean(listed[0].text) for listed in completions if listed), None)


def logits_of(states: Sequence[RequestState], options: Sequence[str], place: str) -> list[float] | None:
    """Each option's log-likelihood, where the run made a request for each."""
    echoes = {
        state.reference_index: state.result.completions[0]
        for state in states
        if state.request_mode != "calibration" and state.result.completions
    }
    found = [_logit(echoes[index], option, place) for index, option in enumerate(options) if index in echoes]
    logits = [logit for logit in found if logit is not None]
    return logits if len(logits) == len(options) else None


def _input_text(given: dict[str, object] | str) -> str | None:
    if isinstance(given, str):
        return clean(given) or None
    return "\n".join(as_text(value) for _, value in sorted(given.items(), key=_text_first) if value) or None


def _text_first(entry: tuple[str, object]) -> tuple[bool, str]:
    return entry[0] != "text", entry[0]


def _logit(echo: Completion, option: str, place: str) -> float | None:
    """Adds up the last tokens of the echoed prompt, if they spell the option. Tokenizers differ on spaces."""
    wanted = "".join(option.split())
    spelled, logit = "", 0.0
    for raw in reversed(echo.tokens):
        token = checked(raw, Token, place)
        spelled = "".join(token.text.replace("▁", " ").split()) + spelled
        logit += token.logprob
        if len(spelled) >= len(wanted):
            break
    return logit if wanted and spelled == wanted else None
