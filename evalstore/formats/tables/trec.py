"""TREC qrels (`query iteration doc grade`) and runs (`query Q0 doc rank score tag`), and MS MARCO's runs."""

from __future__ import annotations

import re
from collections.abc import Iterator
from gzip import GzipFile
from itertools import chain, islice
from pathlib import Path
from typing import IO

from evalstore.formats.names import KNOWN, squashed
from evalstore.formats.problems import Problems, shown
from evalstore.formats.sources import Source
from evalstore.formats.table import Batch
from evalstore.formats.tables.text import Text
from evalstore.records import ReadOptions

_BATCH_LINES = 100_000
_NUMBER = re.compile(r"(?i)[+-]?(\d++[.,]?\d*|\.\d+)(e[+-]?\d+)?|[+-]?(nan|inf|infinity)")
_FIELD = re.compile(r"[^ \t\r\n\f\v]+")
_COLUMNS = {
    "qrels": ("query_id", "", "doc_id", "grade"),
    "trec": ("query_id", "", "doc_id", "rank", "score", "model"),
    "msmarco": ("query_id", "doc_id", "rank"),
}
_LAYOUT = {"qrels": "query iteration doc grade", "trec": "query Q0 doc rank score tag", "msmarco": "query passage rank"}


def _sample(head: str) -> list[list[str]]:
    lines = (fields for line in head[:50_000].splitlines() if (fields := line.split()) and fields[0][0] != "#")
    return list(islice(lines, 50))


def _is_run_line(fields: list[str]) -> bool:
    return len(fields) >= 5 and bool(_NUMBER.fullmatch(fields[4]))


def is_trec(head: str) -> bool:
    sample = _sample(head)
    fitting = [
        fields
        for fields in sample
        if len(fields) >= 4 and (fields[1].upper() == "Q0" or _NUMBER.fullmatch(fields[3]) or _is_run_line(fields))
    ]
    # The second field is a constant or a round's number, which tells these lines from prose.
    seconds = {fields[1].upper() for fields in fitting}
    plain = all(second == "Q0" or _NUMBER.fullmatch(second) for second in seconds)
    if not plain and (len(seconds) > 1 or any("," in fields[0] or ";" in fields[0] for fields in fitting)):
        return False
    return bool(fitting) and 2 * len(fitting) >= len(sample)


def is_msmarco(head: str) -> bool:
    """Whether lines are a query, a passage and a rank that counts up through each query, as no grade or score does."""
    sample = _sample(head[: head.rfind("\n") + 1] or head)
    if not sample or not all(len(f) == 3 and f[2].isdecimal() and len(f[2]) < 10 and "," not in f[0] for f in sample):
        return False
    ranks: dict[str, list[int]] = {}
    for query, _, rank in sample:
        ranks.setdefault(query, []).append(int(rank))
    first = min(int(sample[0][2]), 1)
    return len(ranks) < len(sample) and all(own == list(range(first, first + len(own))) for own in ranks.values())


def kind_of(head: str, named: str | None) -> str:
    """Tells judgments ("qrels") from a run ("trec")."""
    sample = [fields[:4] if _holds_two_lines(fields, "qrels") else fields for fields in _sample(head)]
    runs = sum(len(f) >= 5 and (f[1].upper() == "Q0" or len(f) >= 6) and _is_run_line(f) for f in sample)
    broken_runs = sum(len(f) >= 6 and f[1].upper() == "Q0" for f in sample)
    return "trec" if named != "qrels" and 2 * max(runs, broken_runs) >= max(len(sample), 1) else "qrels"


def batches(text: Text, kind: str, problems: Problems) -> Iterator[Batch]:
    """A run's tag is its column `model`."""
    names = _COLUMNS[kind]
    width, first, number_at = len(names), 1, min(3, len(names) - 1)
    with text.open() as stream:
        while lines := list(islice(stream, _BATCH_LINES)):
            places: list[int] = []
            cells: list[str] = []
            for number, line in enumerate(lines, first):
                # str.split would also cut an id at a no-break space.
                fields = line.split() if line.isascii() else _FIELD.findall(line.lstrip("\ufeff"))
                if len(fields) == width and fields[number_at].isdigit() and fields[0][0] != "#":
                    cells += fields
                elif _is_data(fields, number, kind, problems):
                    cells += [*fields, ""][:width]
                else:
                    continue
                places.append(number)
            first += len(lines)
            if places:
                yield Batch(places, {name: cells[at::width] for at, name in enumerate(names) if name})


def _holds_two_lines(fields: list[str], kind: str) -> bool:
    """`cat` joins the last line of a file that has no line end to the next file's first. Other stray fields pass."""
    width, last_needed = (4, 2) if kind == "qrels" else (6, 3)
    return any(
        (fields[second] == fields[1] or fields[second].upper() in ("Q0", "0"))
        and _NUMBER.fullmatch(fields[second + last_needed])
        for second in range(width - (kind == "trec"), min(width + 2, len(fields) - last_needed))
        if not any(field[0] == "#" for field in fields[width:second])
    )


def _is_data(fields: list[str], number: int, kind: str, problems: Problems) -> bool:
    if not fields or fields[0][0] == "#":
        return False
    if len(KNOWN.intersection(map(squashed, fields[:6]))) >= 2 and not any(map(_NUMBER.fullmatch, fields)):
        return False  # a header
    if kind == "msmarco":
        if len(fields) != 3:
            problems.add(number, f"the line has {len(fields)} fields, and not `{_LAYOUT[kind]}`")
        return len(fields) == 3
    if len(fields) < (4 if kind == "qrels" else 5):
        problems.add(number, f"the line has {len(fields)} of the fields `{_LAYOUT[kind]}`")
        return False
    if _holds_two_lines(fields, kind):
        problems.add(number, "two lines have run together; end each file with a line break before joining them")
        return False
    if kind == "trec" and not _NUMBER.fullmatch(fields[3]) and len(fields) > 6 and _NUMBER.fullmatch(fields[5]):
        problems.add(number, f"the rank is {shown(fields[3])}; an id in a TREC file cannot hold a space")
        return False
    return True


# Without quotes, comments, other separators or anything outside ASCII, there is one way to split a line.
_PLAIN_BYTES = bytes(set(range(0x21, 0x7F)) - set(b'",;{}[]|')) + b"\n"
_FIRST_LINE = re.compile(rb"[^\s#]\S*([ \t])Q0\1\S+\1\d+\1\S+\1\S+(\r?)\n")
_ROUNDED_ID = re.compile(rb"\n(?:\S++\s\S++\s)?[\d.]++[Ee]\+")
_BLOCK = 1 << 20


def offer_plain(source: Source, options: ReadOptions, target: Path) -> str | None:
    """Puts the run's lines at `target`, and returns the one character between their fields.

    None means that the run needs the general reader.
    """
    if source.data is not None or options.map or options.encoding or options.format not in (None, "trec"):
        return None
    with source.open() as stream:
        first = _FIRST_LINE.fullmatch(stream.readline(_BLOCK))
        if first is None:
            return None
        separator, has_returns = first[1], bool(first[2])
        blocks: Iterator[bytes] = chain([first[0]], _whole_lines(stream))
        if has_returns:
            blocks = (block.replace(b"\r\n", b"\n") for block in blocks)
        if source.path is not None and not has_returns and not isinstance(stream, GzipFile):
            is_plain = all(_is_plain(block, separator) for block in blocks) and _link(source.path, target)
        else:
            is_plain = _copy_while_plain(blocks, separator, target)
    return separator.decode() if is_plain else None


def _whole_lines(stream: IO[bytes]) -> Iterator[bytes]:
    # Cutting a huge line can only make a block look less plain.
    while block := stream.read(_BLOCK):
        yield block + stream.readline(4 * _BLOCK)


def _is_plain(lines: bytes, separator: bytes) -> bool:
    has_comment = b"#" in lines and (lines.startswith(b"#") or b"\n#" in lines)
    has_rounded_id = b"+" in lines and _ROUNDED_ID.search(b"\n" + lines)
    return not has_comment and not has_rounded_id and not lines.translate(None, _PLAIN_BYTES + separator)


def _link(path: Path, target: Path) -> bool:
    try:
        target.symlink_to(path.resolve())
    except OSError:
        return False
    return True


def _copy_while_plain(blocks: Iterator[bytes], separator: bytes, target: Path) -> bool:
    """Copies blocks while they are plain. If writing fails, the general reader, which needs less room, takes over."""
    try:
        with target.open("wb") as copy:
            for block in blocks:
                if not _is_plain(block, separator):
                    return False
                copy.write(block)
    except OSError:
        return False
    return True
