"""The results of OpenAI's and Anthropic's batch APIs, as rows of `id`, `response`, `finish_reason` and `error`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from evalstore.formats.paths import follow
from evalstore.formats.table import Batch

# The other APIs' words for what chat completions call "length".
_CUT_OFF = ("max_tokens", "max_output_tokens", "model_context_window_exceeded")
_Reply = tuple[str | None, Any]  # a text, and why it ended


def are_results(batch: Batch) -> bool:
    return "custom_id" in batch.names and any(map(_is_result, batch.records()))


def _is_result(row: dict[str, Any]) -> bool:
    response, result = row.get("response"), row.get("result")
    if isinstance(result, dict):
        return result.get("type") in ("succeeded", "errored", "canceled", "expired")
    return "body" in response if isinstance(response, dict) else response is None and isinstance(row.get("error"), dict)


def flattened(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Makes a row for each reply. A request that asked for several has them as samples."""
    for batch in batches:
        places, rows = [], []
        for place, row in zip(batch.places, batch.records(), strict=True):
            body = follow(row, "response.body") or follow(row, "result.message")
            error = _error(row, body)
            replies = [] if error else _replies(body)
            if not replies:
                error = error or "the result has no reply"
            for sample, (text, reason) in enumerate(replies or [(None, None)], 1):
                own = {"id": row.get("custom_id"), "response": text, "error": error, "sample": sample}
                own["finish_reason"] = "length" if reason in _CUT_OFF else reason
                places.append(place)
                rows.append({name: value for name, value in row.items() if name != "result"} | own)
        yield Batch(places, records=rows)


def _error(row: dict[str, Any], body: Any) -> str | None:
    if error := row.get("error") or follow(row, "result.error") or follow(body, "error"):
        return str(follow(error, "message") or follow(error, "error.message") or follow(error, "code") or error)
    if (outcome := follow(row, "result.type")) not in (None, "succeeded"):
        return str(outcome)
    return None if (status := follow(row, "response.status_code")) in (None, 200, "200") else f"HTTP status {status}"


def _replies(body: Any) -> list[_Reply]:
    """Reads chat completions, completions, OpenAI's responses and Anthropic's messages. Reasoning is left out."""
    if isinstance(choices := follow(body, "choices"), list):
        return [(_text(follow(choice, "message") or choice), follow(choice, "finish_reason")) for choice in choices]
    if isinstance(output := follow(body, "output"), list):
        return [(_text(output), follow(body, "incomplete_details.reason") or "stop")]
    return [] if follow(body, "content") is None else [(_text(body), follow(body, "stop_reason"))]


def _text(part: Any) -> str:
    if isinstance(part, list):
        return "".join(map(_text, part))
    if not isinstance(part, dict):
        return part if isinstance(part, str) else ""
    if part.get("type") not in (None, "message", "text", "output_text", "refusal"):
        return ""
    return _text(part.get("content") or part.get("text") or part.get("refusal"))
