"""Finds the logs among files and folders, and gathers the files that belong together."""

from __future__ import annotations

import json
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from evalstore.errors import InputError
from evalstore.formats.logs.base import Group, Harness, Head, file_name
from evalstore.formats.sources import Source
from evalstore.records import Warn

_HEAD = 1 << 18
_FIRST_OBJECT = re.compile(r"\s*(\[\s*)?\{")
_TOKEN = re.compile(r'"((?:[^"\\]++|\\.)*+)(?:"(\s*:)?|\\?$)|[{}]', re.DOTALL)
# Never opened, because closing a database's file drops this process's lock on it.
_DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db", ".wal")


class _File(NamedTuple):
    source: Source
    harness: Harness | None = None  # None for anything that is no log
    kind: str = ""


def find_logs(sources: Sequence[Source], harnesses: Sequence[Harness], warn: Warn) -> list[Group]:
    """Groups the logs' files in the order of the sources, each file once however often it is named."""
    finder = _Finder(harnesses, warn)
    for source in sources:
        if source.path is not None and os.path.isdir(source.path):  # noqa: PTH112 - this one never raises
            finder.add_folder(source.name, source.path)
        else:
            finder.add_file(source)
    return finder.joined()


def harness_names(harnesses: Sequence[Harness]) -> str:
    return f"{', '.join(harness.name for harness in harnesses[:-1])} or {harnesses[-1].name}"


class _Finder:
    def __init__(self, harnesses: Sequence[Harness], warn: Warn) -> None:
        self._harnesses = harnesses
        self._warn = warn
        self._groups: dict[object, Group] = {}
        self._listings: dict[str, list[_File]] = {}
        self._named: list[Group] = []
        self._partners: dict[object, dict[str, Source]] = {}  # each group's files, by their names in the folder

    def add_folder(self, name: str, path: Path) -> None:
        found = 0
        for folder in _folders(path, self._warn):
            shown = Path(name) / folder.relative_to(path)
            for file in self._listing(folder, shown, self._warn):
                self._want(file)
                found += file.harness is not None and file.kind not in file.harness.side_files
        if not found:
            raise InputError(
                f"{name}: found no log of {harness_names(self._harnesses)} in this folder. "
                "A file of plain scores must be named itself."
            )

    def add_file(self, source: Source) -> None:
        group = self._want(_identify(source, self._harnesses))
        if all(group is not other for other in self._named):
            self._named.append(group)

    def joined(self) -> list[Group]:
        """Returns the groups, after joining named files across folders where only one pairing is possible."""
        groups = list(self._groups.values())
        for stray in self._named:
            leaders = [group for group in self._named if group.harness == stray.harness and _has_leader(group)]
            if len(leaders) == 1 and not _has_leader(stray):
                leaders[0].files += [entry for entry in stray.files if entry[0].name in stray.wanted]
                leaders[0].wanted |= stray.wanted
                groups = [group for group in groups if group is not stray]
        return groups

    def _want(self, file: _File) -> Group:
        """Marks a file as asked for, and returns its group."""
        source, harness, kind = file
        path = source.path
        if path is None or harness is None or harness.one_file:
            key = id(source) if path is None else os.path.realpath(path)
            return self._groups.setdefault(key, Group(harness, source.name, [(source, kind)], {source.name}))
        shown = Path(source.name).parent
        folder_key = (harness, os.path.realpath(path.parent))
        if folder_key not in self._groups:
            listing = self._listing(path.parent, shown, lambda _message: None)
            files = [(other.source, other.kind) for other in listing if other.harness is harness]
            self._groups[folder_key] = Group(harness, str(shown), files)
            self._partners[folder_key] = {file_name(other): other for other, _ in files}
        group, partners = self._groups[folder_key], self._partners[folder_key]
        if path.name not in partners:
            partners[path.name] = source
            group.files.append((source, kind))
        group.wanted.add(partners[path.name].name)
        return group

    def _listing(self, folder: Path, shown: Path, warn: Warn) -> list[_File]:
        """Lists the logs directly in a folder."""
        key = os.path.realpath(folder)
        if key not in self._listings:
            logs = self._listings[key] = []
            for name in sorted(next(os.walk(folder), ("", [], []))[2]):
                path = folder / name
                if name.startswith(".") or name.lower().endswith(_DATABASE_SUFFIXES) or not os.path.isfile(path):  # noqa: PTH113
                    continue
                try:
                    file = _identify(Source(str(shown / name), path), self._harnesses)
                except InputError as error:
                    warn(f"{error} It is passed over.")
                    continue
                if file.harness is not None:
                    logs.append(file)
        return self._listings[key]


def _has_leader(group: Group) -> bool:
    return group.harness is not None and bool(group.of_kind(group.harness.leader))


def _folders(top: Path, warn: Warn) -> Iterator[Path]:
    """Walks a folder and all below it but hidden ones, in sorted order. Links are followed, each folder once."""
    seen = set()

    def unreadable(error: OSError) -> None:
        warn(f"{error.filename} cannot be read: {error.strerror}. It is passed over.")

    for folder, children, _ in os.walk(top, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        children[:] = [] if real in seen else sorted(name for name in children if not name.startswith("."))
        if real not in seen:
            seen.add(real)
            yield Path(folder)


def _identify(source: Source, harnesses: Sequence[Harness]) -> _File:
    """Tells a file's harness and kind from its beginning, so that a damaged log is not passed over."""
    if source.data is not None:
        return _File(source)
    data = _head(source)
    text = data.decode(json.detect_encoding(data), "replace")
    keys, is_whole = _first_keys(text) if _FIRST_OBJECT.match(text) else (set(), True)
    if "id" not in keys:  # a row of plain scores may have any other key
        signs = [(harness, harness.signatures) for harness in harnesses]
        signs += [(harness, harness.openings) for harness in harnesses if not is_whole]
        for harness, kinds in signs:
            for names, kind in kinds.items():
                if keys.issuperset(names.split()):
                    return _File(source, harness, kind)
    for harness in harnesses:
        if recognized := harness.recognize(Head(source, data, text, keys)):
            return _File(source, harness, recognized)
    return _File(source)


def _head(source: Source) -> bytes:
    """Reads a file's first bytes. `Source.open` would check all of a large gzip file that may be no log."""
    if source.path is None or source.path.suffix.lower() == ".duckdb" or not source.path.is_file():
        with source.open() as stream:
            return stream.read(_HEAD)
    try:
        with source.path.open("rb") as file:
            head = file.read(_HEAD)
        return zlib.decompressobj(wbits=31).decompress(head, _HEAD) if head.startswith(b"\x1f\x8b") else head
    except zlib.error as error:
        raise InputError(f"{source.name}: the gzip file is damaged ({error}).") from None
    except OSError as error:
        raise InputError(f"{source.name} cannot be read: {error.strerror or error}.") from None


def _first_keys(text: str) -> tuple[set[str], bool]:
    """Finds the keys of the first object, and whether it ends within the text."""
    keys: set[str] = set()
    depth = 0
    for token in _TOKEN.finditer(text):
        if token[1] is None:
            depth += 1 if token[0] == "{" else -1
            if depth == 0:
                return keys, True
        elif token[2] and depth == 1:
            keys.add(token[1])
    return keys, False
