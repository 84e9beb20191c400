"""Reads an Inspect log: one JSON object, or a zip archive with a member for each sample."""

from __future__ import annotations

import io
import json
import re
import shutil
import struct
import sys
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, TypeAlias

from msgspec import Struct, field

from evalstore.errors import InputError, counted, some
from evalstore.formats.cells import clean
from evalstore.formats.json_values import parse_json, syntax_cause
from evalstore.formats.limits import MAX_DOCUMENT, MAX_RATIO, expands_too_far
from evalstore.formats.logs.base import (
    Group,
    Harness,
    add_item,
    answers_text,
    as_text,
    checked,
    finished,
    finite,
    load_object,
    metric_name,
    skip_task,
    tags_of,
    utc_date,
)
from evalstore.formats.logs.params import params_of
from evalstore.formats.problems import BadValue
from evalstore.formats.sources import Source
from evalstore.records import Item, LoggedMetric, LoggedRun, LoggedSample, ReadOptions, Warn

if sys.version_info >= (3, 14):
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import zipfile

_Key: TypeAlias = tuple[str, str | None]  # a scorer, and the key where its scores are dictionaries

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "no": 0.0}
_RUN_SETTINGS = ("limit", "epochs", "message_limit", "token_limit", "time_limit", "working_limit")
_TRANSPORT_SETTINGS = frozenset(
    {"max_connections", "adaptive_connections", "max_retries", "timeout", "attempt_timeout", "cache", "batch"}
)
_ATTACHMENT = re.compile(r"(?:attachment|tc)://(\w+)")
_ARCHIVE_MEMBER = re.compile(rb"(?s)PK\x03\x04.{26}(_journal/|header\.json|samples/[^\0]{1,300}?_epoch_\d+\.json)")
_HEADERS = ("header.json", "_journal/start.json")  # a run that is still going, or crashed, has only the second
_ZIP_ERRORS = (zipfile.BadZipFile, zstd.ZstdError, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class Dataset(Struct):
    sample_ids: list[object] | None = None


class Scorer(Struct):
    name: str


class Spec(Struct):
    task: str
    model: str | None = None
    created: str | None = None
    task_version: object = None
    task_args: dict[str, object] | None = None
    model_args: dict[str, object] | None = None
    model_base_url: str | None = None
    model_generate_config: dict[str, object] | None = None
    dataset: Dataset = field(default_factory=Dataset)
    config: dict[str, object] = {}
    packages: dict[str, object] = {}
    scorers: list[Scorer] | None = None


class Step(Struct):
    solver: str


class Plan(Struct):
    steps: list[Step] = []
    config: dict[str, object] = {}


class Figure(Struct):
    value: object = None


class ScoreSummary(Struct):
    """The figures of one scorer, or of one key of its scores, under one way of reducing epochs."""

    name: str
    scorer: str | None = None
    reducer: str | None = None
    metrics: dict[str, Figure] = {}


class Summary(Struct):
    total_samples: int | None = None
    scores: list[ScoreSummary] = []
    scorer: Scorer | None = None  # version 1 has one scorer, with its metrics beside it
    metrics: dict[str, Figure] = {}


class Header(Struct):
    eval: Spec
    status: str = "started"
    plan: Plan = field(default_factory=Plan)
    results: Summary | None = None


class Content(Struct):
    type: str = "text"
    text: str | None = None


class Message(Struct):
    role: str = "user"
    content: str | list[Content] = ""


class Completion(Struct):
    message: Message


class Output(Struct):
    completion: str | None = None
    choices: list[Completion] = []


class Score(Struct):
    value: object = None
    answer: str | None = None


class Transcript(Struct):
    content: dict[str, str] = {}


class Sample(Struct):
    id: int | str
    input: str | list[Message]
    epoch: int = 1
    choices: list[str] | None = None
    target: str | list[str] = ""
    output: Output = field(default_factory=Output)
    scores: dict[str, Score] | None = None
    score: Score | None = None  # version 1
    metadata: dict[str, object] | None = None
    error: object = None
    invalidation: object = None
    attachments: dict[str, str] = {}
    transcript: Transcript = field(default_factory=Transcript)  # where early logs keep their attachments


def _item(sample: Sample, tag_columns: Sequence[str]) -> Item:
    """Makes a sample's item, which is the same however its choices were shuffled.

    `shuffle_choices` reorders the choices and moves the target letter without leaving a trace in the log. So choices
    are sorted, and letters are replaced by the texts that they name.
    """
    targets = [sample.target] if isinstance(sample.target, str) else sample.target
    return Item(
        id=clean(str(sample.id)),
        question=clean(_input_text(sample)),
        options=tuple(sorted(map(clean, sample.choices))) if sample.choices else None,
        target=answers_text(_named_choices(targets, sample) or targets) or None,
        tags=tags_of(sample.metadata or {}, tag_columns),
    )


def _prediction(sample: Sample, score: Score | None) -> str | None:
    """Returns the answer that the scorer extracted, else all that the model wrote."""
    if score and score.answer:
        return answers_text(_named_choices([score.answer], sample) or [score.answer])
    if sample.output.completion:
        return clean(_resolved(sample.output.completion, sample))
    return clean(_message_text(sample.output.choices[0].message, sample)) if sample.output.choices else None


def _named_choices(answers: list[str], sample: Sample) -> list[str] | None:
    """Looks up the choices that letters such as "B" or "A, C" name. Returns None for other answers."""
    choices = sample.choices or []
    labels = [chr(ord("A") + index) if index < 26 else str(index - 25) for index in range(len(choices))]
    by_label = dict(zip(labels, choices, strict=True))
    letters = []
    for answer in answers:
        if answer in choices and answer not in by_label:
            return None
        for word in answer.replace(",", " ").split():
            letters += [word] if word.isdigit() else [word.upper()] if len(word) == 1 else list(word)
    if not all(letter in by_label for letter in letters):
        return None
    return sorted(by_label[letter] for letter in letters)


def _input_text(sample: Sample) -> str:
    if isinstance(sample.input, str):
        return _resolved(sample.input, sample)
    # A system message says how to answer, not what was asked.
    messages = [message for message in sample.input if message.role != "system"] or sample.input
    if len(messages) == 1:
        return _message_text(messages[0], sample)
    return "\n\n".join(f"{message.role}: {_message_text(message, sample)}" for message in messages)


def _message_text(message: Message, sample: Sample) -> str:
    if isinstance(message.content, str):
        return _resolved(message.content, sample)
    # Whether an image is logged at all is a setting, so only its place can be compared.
    parts = [part for part in message.content if part.type != "reasoning"]
    return "\n".join(f"[{part.type}]" if part.text is None else _resolved(part.text, sample) for part in parts)


def _resolved(text: str, sample: Sample) -> str:
    """Replaces a reference to an attachment by the attachment's text."""
    reference = _ATTACHMENT.fullmatch(text)
    if reference is None:
        return text
    return sample.attachments.get(reference[1], sample.transcript.content.get(reference[1], text))


def _run(
    source: str, raw_header: object, records: Iterable[tuple[str, object]], options: ReadOptions, warn: Warn
) -> list[LoggedRun]:
    header = checked(raw_header, Header, source)
    task = header.eval.task
    summaries = _summaries(header)
    items: dict[str, Item] = {}
    samples: dict[tuple[str, int], LoggedSample] = {}
    readable: dict[_Key, None] = {}
    unreadable: dict[_Key, dict[str, None]] = defaultdict(dict)
    invalidated = []
    for place, record in records:
        sample = checked(record, Sample, place)
        item = _item(sample, options.tag_columns)
        add_item(items, item, place)
        if (item.id, sample.epoch) in samples:
            raise InputError(f"{place}: epoch {sample.epoch} of sample {item.id!r} is repeated.")
        scores = sample.scores or {}
        if sample.score and not scores:
            scores = {summaries[0].name if summaries else "score": sample.score}
        prediction = _prediction(sample, next(iter(scores.values()), None))
        logged = LoggedSample(item.id, sample.epoch, {}, prediction, errored=sample.error is not None)
        samples[item.id, sample.epoch] = logged
        if sample.invalidation is not None:
            invalidated.append(item.id)
        for scorer, score in () if logged.errored else scores.items():
            for key, value in score.value.items() if isinstance(score.value, dict) else [(None, score.value)]:
                if (number := _number(value)) is not None:
                    logged.scores[_name((scorer, key))] = number
                    readable[scorer, key] = None
                elif isinstance(value, str | list | dict):  # null and NaN are how Inspect says "not scored"
                    unreadable[scorer, key][as_text(value)[:40]] = None
    if not samples:
        skip_task(source, task, warn)
        return []

    if header.status != "success":
        warn(f"{source}: task {task!r} did not finish: its status is {header.status!r}.")
    if invalidated:
        warn(f"{source}: task {task!r} has invalidated samples, which still count: {some(dict.fromkeys(invalidated))}.")
    for key, values in unreadable.items():
        outcome = "they count as 0" if key in readable else "the metric is skipped"
        warn(f"{source}: {_name(key)} of task {task!r} has unreadable scores, so {outcome}: {some(values, 3)}.")

    ordered = _numbered(samples)
    errors = sum(sample.errored for sample in ordered)
    scorers = [summary.scorer or summary.name for summary in summaries]
    scorers += [scorer.name for scorer in header.eval.scorers or []]
    if errors == len(ordered):
        readable = dict.fromkeys(map(_key, summaries)) or dict.fromkeys((scorer, None) for scorer in scorers)
    if unscored := dict.fromkeys(scorers).keys() - {scorer for scorer, _ in [*readable, *unreadable]}:
        warn(f"{source}: skipped {some(sorted(unscored))} of task {task!r}, which scored no sample.")
    keys = sorted(readable, key=lambda key: scorers.index(key[0]) if key[0] in scorers else len(scorers))
    run = LoggedRun(
        source=source,
        dataset=task,
        has_logits=False,
        model=header.eval.model,
        date=utc_date(header.eval.created, source),
        params=_params(header),
        items=[items[item_id] for item_id in dict.fromkeys(sample.id for sample in ordered)],
        samples=ordered,
        metrics=[_metric(key, summaries, errors) for key in keys],
    )
    return finished(run, _declared(header), warn)


def _number(value: object) -> float | None:
    """Reads a score as Inspect's `value_to_float` does, but returns None, not 0, for what it cannot read."""
    if isinstance(value, str) and (known := _GRADES.get(value, _WORDS.get(value.lower()))) is not None:
        return known
    return finite(value)


def _name(key: _Key) -> str:
    return metric_name("inspect", key[0] if key[1] is None else f"{key[0]}.{key[1]}")


def _key(summary: ScoreSummary) -> _Key:
    return (summary.name, None) if summary.scorer in (None, summary.name) else (summary.scorer or "", summary.name)


def _summaries(header: Header) -> list[ScoreSummary]:
    if header.results is None:
        return []
    if header.results.scorer:
        return [ScoreSummary(header.results.scorer.name, metrics=header.results.metrics)]
    return header.results.scores


def _numbered(samples: dict[tuple[str, int], LoggedSample]) -> list[LoggedSample]:
    """Sorts samples by id, and numbers each item's without gaps where an epoch is missing."""
    ordered = [samples[key] for key in sorted(samples, key=lambda key: (key[0].zfill(20), key))]
    seen: Counter[str] = Counter()
    for sample in ordered:
        seen[sample.id] += 1
        sample.sample = seen[sample.id]
    return ordered


def _metric(key: _Key, summaries: list[ScoreSummary], errors: int) -> LoggedMetric:
    means = [
        (summary.reducer or "mean", finite(figure.value))
        for summary in summaries
        if (summary.scorer or summary.name, summary.name) == (key[0], key[1] or key[0])
        for name, figure in summary.metrics.items()
        if name.rpartition("/")[2] in ("accuracy", "mean")
    ]
    reducer, reported = min(means, key=lambda entry: entry[0] != "mean", default=("mean", None))
    causes = [f"Inspect leaves out {counted(errors, 'errored sample')}, counted as 0 here"] if errors else []
    if reducer != "mean":
        causes.append(f"Inspect reduces epochs with {as_text(reducer)!r}, and evalstore with their mean")
    return LoggedMetric(_name(key), reported, why_it_may_differ="; ".join(causes) or None)


def _declared(header: Header) -> int | None:
    if header.results and header.results.total_samples:
        return header.results.total_samples
    ids, epochs = header.eval.dataset.sample_ids, header.eval.config.get("epochs")
    return len(ids) * (epochs if isinstance(epochs, int) else 1) if ids else None


def _params(header: Header) -> dict[str, str]:
    spec = header.eval
    generation = (spec.model_generate_config or {}) | header.plan.config
    return params_of(
        {
            **{name: value for name, value in generation.items() if name not in _TRANSPORT_SETTINGS},
            **{name: spec.config.get(name) for name in _RUN_SETTINGS},
            "harness": "inspect",
            "harness_version": spec.packages.get("inspect_ai"),
            "task_version": spec.task_version,
            "solvers": ", ".join(step.solver for step in header.plan.steps),
            "base_url": spec.model_base_url,
            "task_args": spec.task_args,
            "model_args": spec.model_args,
        }
    )


def _read(group: Group, options: ReadOptions, warn: Warn) -> list[LoggedRun]:
    [(source, kind)] = group.files
    if kind == "archive":
        return _read_archive(source, options, warn)
    log = load_object(source, dict[str, object])
    samples = checked(log.get("samples") or [], list[object], f"{source.name}, samples")
    records = ((f"{source.name}, samples[{index}]", sample) for index, sample in enumerate(samples))
    return _run(source.name, log, records, options, warn)


def _read_archive(source: Source, options: ReadOptions, warn: Warn) -> list[LoggedRun]:
    with _plain_file(source) as file, _open_archive(file, source.name) as archive:
        # A sample that was run again is appended under the same name, and the last one counts.
        members = {info.filename: info for info in archive.infolist()}
        header = next((members[name] for name in _HEADERS if name in members), None)
        if header is None:
            raise InputError(f"{source.name}: the archive has neither {' nor '.join(_HEADERS)}.")
        samples = [info for name, info in members.items() if name.startswith("samples/") and name.endswith(".json")]
        if expands_too_far(file.seek(0, io.SEEK_END), sum(info.file_size for info in [header, *samples])):
            raise InputError(
                f"{source.name} unpacks to more than {MAX_RATIO} times its size, which is the limit. "
                "If it is genuine, convert it with `inspect log convert --to json`."
            )
        records = (_read_member(archive, info, source.name) for info in samples)
        return _run(source.name, _read_member(archive, header, source.name)[1], records, options, warn)


@contextmanager
def _plain_file(source: Source) -> Iterator[IO[bytes]]:
    """Opens a source without gzip, in which seeking backwards would unpack it again for each member."""
    with source.open() as stream:
        if isinstance(stream, io.BufferedReader):
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield copy


def _open_archive(file: IO[bytes], source: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file)
    except _ZIP_ERRORS as error:
        raise InputError(f"{source}: the zip archive is damaged or cut short ({error}).") from None


def _read_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo, source: str) -> tuple[str, object]:
    place = f"{source}, member {info.filename!r}"
    try:
        return place, parse_json(_unpack(archive, info).decode())
    except json.JSONDecodeError as error:
        raise InputError(f"{place}: {syntax_cause(error)}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{place}: the text is not valid UTF-8.") from None
    except BadValue as cause:
        raise InputError(f"{place}: {cause}.") from None


def _unpack(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    """Unpacks a member, but never more than it declares, which is what the limits were checked on."""
    if info.file_size > MAX_DOCUMENT:
        raise BadValue(f"it unpacks to more than {MAX_DOCUMENT:,} bytes, which is the limit")
    try:
        with archive.open(info) as member:
            stream = _all_frames(archive, info) if info.compress_type == zipfile.ZIP_ZSTANDARD else member
            data = stream.read(info.file_size + 1)
    except _ZIP_ERRORS as error:
        raise BadValue(f"it is damaged ({error})") from None
    if len(data) != info.file_size or zlib.crc32(data) != info.CRC:
        raise BadValue("it is damaged (its size or checksum is wrong)")
    return data


def _all_frames(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> zstd.ZstdFile:
    """Opens a Zstandard member. Inspect writes a large one as several frames, and zipfile stops after the first."""
    assert archive.fp is not None
    archive.fp.seek(info.header_offset + 26)  # where the header gives the lengths of the two fields before the data
    archive.fp.seek(sum(struct.unpack("<HH", archive.fp.read(4))), io.SEEK_CUR)
    return zstd.ZstdFile(io.BytesIO(archive.fp.read(info.compress_size)))


HARNESS = Harness(
    "Inspect",
    _read,
    signatures={"eval version status": "json", "eval plan": "json", "eval samples status": "json"},
    openings={"version status": "json"},
    recognize=lambda head: "archive" if head.data.startswith(b"PK") and _ARCHIVE_MEMBER.search(head.data) else None,
    one_file=True,
)
