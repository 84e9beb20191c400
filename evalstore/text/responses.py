"""The part of a response that is graded: not its thinking, and nothing past its end."""

from __future__ import annotations

import re
from collections.abc import Sequence

_THOUGHTS = "think|thinking|thought|thoughts|reasoning|reflection|scratchpad|analysis|seed:think"
_THINKING = re.compile(
    rf"(?i)<(?P<closing>/)?(?:{_THOUGHTS})>|\[(?P<square>/)?THINK\]|◁(?P<triangle>/)?think▷"
    r"|<\|(?:begin|(?P<end>end))_of_thought\|>|<\|channel\|>(?:analysis|(?P<final>final))<\|message\|>"
)
_NEW_QUESTION = re.compile(r"\n(?:Question|Q|Problem|Human|User)[:：]")


def graded(response: str, stops: Sequence[str] = ()) -> str:
    """Leaves out a response's thinking, and what follows a stop."""
    text = _without_thinking(response)
    for stop in stops:
        text = text.partition(stop)[0]
    return text


def _without_thinking(response: str) -> str:
    kept: list[str] = []
    start, is_thinking = 0, False
    for tag in _THINKING.finditer(response):
        if tag.lastgroup:
            # A closing tag alone ends thinking that the prompt opened.
            kept, start, is_thinking = kept if is_thinking else [], tag.end(), False
        elif not is_thinking:
            kept.append(response[start : tag.start()])
            is_thinking = True
    return "".join(kept if is_thinking else [*kept, response[start:]])


def own_turn(text: str) -> str:
    """Ends a text where the model runs on into a question of its own."""
    text = text.lstrip()
    return text[: found.start()] if (found := _NEW_QUESTION.search(text)) else text
