"""Finds the logs among files and folders, and gathers the files that belong together."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, TypeAlias

from msgspec import Struct

from evalstore.errors import InputError
from evalstore.formats.logs.documents import file_name
from evalstore.formats.logs.kinds import Kind, kind_of
from evalstore.formats.sources import Source
from evalstore.records import Warn

Harness: TypeAlias = Literal["lm_eval", "inspect", "helm", "eee", "plain"]

_HARNESSES: dict[Harness, str] = {"lm_eval": "LM_EVAL", "inspect": "INSPECT", "helm": "HELM", "eee": "EEE"}
_LEADING_KINDS = (Kind.LM_EVAL_RESULTS, Kind.EEE_RECORD)
# Never opened, because closing a database's file drops this process's lock on it.
_DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db", ".wal")


class Group(Struct):
    """One harness's files in one folder, or a file that stands alone."""

    harness: Harness
    folder: str
    files: list[tuple[Source, Kind | None]]
    wanted: set[str] = set()  # the names of those that were asked for; the others can only be their partners

    def of_kind(self, kind: Kind) -> list[Source]:
        return [source for source, found in self.files if found is kind]


def find_logs(sources: Sequence[Source], warn: Warn) -> list[Group]:
    """In the order of the sources, with each file in one group however often it is named."""
    finder = _Finder(warn)
    for source in sources:
        if source.path is not None and os.path.isdir(source.path):  # noqa: PTH112 - this one never raises
            finder.add_folder(source.name, source.path)
        else:
            finder.add_file(source)
    return finder.joined()


class _Finder:
    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._groups: dict[object, Group] = {}
        self._listings: dict[str, list[tuple[Source, Kind]]] = {}
        self._named: list[Group] = []
        self._partners: dict[object, dict[str, Source]] = {}  # each group's files, by their names in the folder

    def add_folder(self, name: str, path: Path) -> None:
        found = 0
        for folder in _folders(path, self._warn):
            shown = Path(name) / folder.relative_to(path)
            for source, kind in self._listing(folder, shown, self._warn):
                self._want(source, kind)
                found += kind not in (Kind.HELM_SCENARIO, Kind.HELM_STATS, Kind.HELM_INSTANCES)
        if not found:
            raise InputError(
                f"{name}: found no log of lm-evaluation-harness, Inspect, HELM or Every Eval Ever in this folder. "
                "A file of plain scores must be named itself."
            )

    def add_file(self, source: Source) -> None:
        group = self._want(source, kind_of(source))
        if all(group is not other for other in self._named):
            self._named.append(group)

    def joined(self) -> list[Group]:
        """Files that were named together are partners even across folders, where only one pairing is possible."""
        groups = list(self._groups.values())
        for stray in self._named:
            leaders = [group for group in self._named if group.harness == stray.harness and _has_leader(group)]
            if len(leaders) == 1 and not _has_leader(stray):
                leaders[0].files += [entry for entry in stray.files if entry[0].name in stray.wanted]
                leaders[0].wanted |= stray.wanted
                groups = [group for group in groups if group is not stray]
        return groups

    def _want(self, source: Source, kind: Kind | None) -> Group:
        harness, path = _harness(kind), source.path
        if path is None or harness in ("inspect", "plain"):
            key = id(source) if path is None else os.path.realpath(path)
            return self._groups.setdefault(key, Group(harness, source.name, [(source, kind)], {source.name}))
        shown = Path(source.name).parent
        folder_key = (harness, os.path.realpath(path.parent))
        if folder_key not in self._groups:
            listing = self._listing(path.parent, shown, lambda _message: None)
            self._groups[folder_key] = Group(harness, str(shown), [f for f in listing if _harness(f[1]) == harness])
            self._partners[folder_key] = {file_name(other): other for other, _ in self._groups[folder_key].files}
        group, partners = self._groups[folder_key], self._partners[folder_key]
        if path.name not in partners:
            partners[path.name] = source
            group.files.append((source, kind))
        group.wanted.add(partners[path.name].name)
        return group

    def _listing(self, folder: Path, shown: Path, warn: Warn) -> list[tuple[Source, Kind]]:
        """The logs directly in a folder."""
        key = os.path.realpath(folder)
        if key not in self._listings:
            logs = self._listings[key] = []
            for name in sorted(next(os.walk(folder), ("", [], []))[2]):
                path = folder / name
                if name.startswith(".") or name.lower().endswith(_DATABASE_SUFFIXES) or not os.path.isfile(path):  # noqa: PTH113
                    continue
                source = Source(str(shown / name), path)
                try:
                    kind = kind_of(source)
                except InputError as error:
                    warn(f"{error} It is passed over.")
                    continue
                if kind is not None:
                    logs.append((source, kind))
        return self._listings[key]


def _harness(kind: Kind | None) -> Harness:
    return next((name for name, prefix in _HARNESSES.items() if kind and kind.name.startswith(prefix)), "plain")


def _has_leader(group: Group) -> bool:
    return any(kind in _LEADING_KINDS for _, kind in group.files)


def _folders(top: Path, warn: Warn) -> Iterator[Path]:
    """A folder and all below it but hidden ones, in sorted order. Links are followed, each folder once."""
    seen = set()

    def unreadable(error: OSError) -> None:
        warn(f"{error.filename} cannot be read: {error.strerror}. It is passed over.")

    for folder, children, _ in os.walk(top, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        children[:] = [] if real in seen else sorted(name for name in children if not name.startswith("."))
        if real not in seen:
            seen.add(real)
            yield Path(folder)
