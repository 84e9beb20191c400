"""Puts a log's items and responses into the rows that the readers of truth and of predictions take."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from string import ascii_uppercase
from typing import Any

from msgspec.structs import replace

from evalstore.errors import InputError, some, unknown_name
from evalstore.formats.cells import as_id
from evalstore.formats.logs.base import answers_text, as_text
from evalstore.formats.names import CONTEXT, OPTIONS, squashed
from evalstore.formats.paths import follow
from evalstore.formats.problems import BadValue
from evalstore.records import Item, LoggedRun

_MAPPABLE = ("id", "question", "context", "options", "answer")
_OPTION_FIELD = re.compile(rf"(op|option|choice)?[a-j]|(option|choice|ending)\d|{'|'.join(OPTIONS)}")


def with_mapped_fields(run: LoggedRun, field_map: Mapping[str, str]) -> LoggedRun:
    """Takes parts of each item from the fields that --map names, which are those of the harness's own dataset."""
    mapped = {squashed(name): typed for name, typed in field_map.items()}
    for name in mapped.keys() - set(_MAPPABLE):
        raise unknown_name("--map field for a harness's log", name, _MAPPABLE)
    if not mapped:
        return run
    items, fields, ids = [], {}, {}
    for item in run.items:
        own = run.fields.get(item.id, {})
        found = {name: _value(run, item, own, name, typed) for name, typed in mapped.items()}
        try:
            ids[item.id] = as_id(found.get("id", item.id))
        except BadValue as cause:
            raise InputError(f"{run.source}, item {item.id!r}, --map id={mapped['id']}: {cause}.") from None
        if "question" in found:
            item = replace(item, question=as_text(found["question"]))
        if "answer" in found and not run.has_logits:
            golds = found["answer"] if isinstance(found["answer"], list) else [found["answer"]]
            item = replace(item, target=answers_text(list(map(as_text, golds))))
        if "options" in found:
            own = {name: value for name, value in own.items() if not _OPTION_FIELD.fullmatch(squashed(name))}
        fields[item.id] = {**own, **found}
        items.append(item)
    if repeated := [name for name, count in Counter(ids.values()).items() if count > 1]:
        raise InputError(f"{run.source}, --map id={mapped['id']}: several items have the id {some(repeated, 3)}.")
    return renamed(replace(run, items=items, fields=fields), ids)


def _value(run: LoggedRun, item: Item, fields: Mapping[str, object], name: str, typed: str) -> Any:
    if (value := follow(dict(fields), typed)) is None:
        unknown = unknown_name("field", typed, (key for key in fields if fields[key] is not None))
        raise InputError(f"{run.source}, item {item.id!r}, --map {name}={typed}: {unknown}")
    return value


def renamed(run: LoggedRun, ids: Mapping[str, str], without: Collection[str] = ()) -> LoggedRun:
    """Gives some items other ids, and takes out those whose ids are then among `without`."""
    new = {item.id: name for item in run.items if (name := ids.get(item.id, item.id)) not in without}
    return replace(
        run,
        items=[replace(item, id=new[item.id]) for item in run.items if item.id in new],
        samples=[replace(sample, id=new[sample.id]) for sample in run.samples if sample.id in new],
        fields={new[name]: own for name, own in run.fields.items() if name in new},
    )


def truth_rows(run: LoggedRun, *, with_options: bool) -> Iterator[dict[str, Any]]:
    """Makes a row of ground truth for each item."""
    shown = {sample.id: sample.options for sample in reversed(run.samples)}
    for item in run.items:
        fields, options = run.fields.get(item.id, {}), shown.get(item.id) or item.options
        row: dict[str, Any] = {"id": item.id, "question": item.question, "answer": item.target, "tags": item.tags}
        # The item's question has a line for each other field, which have places of their own here.
        if isinstance(question := fields.get("question"), str) and (item.question or "").startswith(question):
            row["question"] = question
        row["context"] = next((fields[name] for name in CONTEXT if isinstance(fields.get(name), str)), None)
        if options and item.choice is not None:
            row["answer"] = options[item.choice]
        if with_options:
            row |= _options(run, item, options)
            if options and row["answer"] in options[: len(ascii_uppercase)]:
                row["answer"] = ascii_uppercase[options.index(row["answer"])]
        yield row


def response_rows(run: LoggedRun, *, with_options: bool) -> Iterator[dict[str, Any]]:
    """Makes a row of predictions for each response, or for each sample's log-likelihoods."""
    items, numbers = {item.id: item for item in run.items}, Counter[str]()
    for sample in run.samples:
        item = items[sample.id]
        row = {"id": item.id, "question": item.question, "error": sample.errored or None}
        row |= _options(run, item, sample.options or item.options) if with_options else {}
        predictions: list[dict[str, Any]] = [{"logits": sample.logits}]
        if not run.has_logits:
            predictions = [{"response": text} for text in sample.responses or [None]]
        for prediction in predictions:
            numbers[item.id] += 1
            yield row | prediction | {"sample": numbers[item.id], "finish_reason": sample.finish_reason}


def _options(run: LoggedRun, item: Item, options: tuple[str, ...] | None) -> dict[str, Any]:
    """Gives the options that the model saw. Where the log has none, or only their letters, the item's fields may."""
    if options and "".join(option.strip(" ().") for option in options) != ascii_uppercase[: len(options)]:
        return {"options": list(options)}
    fields = run.fields.get(item.id, {})
    return {name: value for name, value in fields.items() if _OPTION_FIELD.fullmatch(squashed(name))}
