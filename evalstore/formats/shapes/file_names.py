"""What files' names say: the order of their runs, and their models."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evalstore.errors import InputError
from evalstore.formats.sources import Source

_GENERIC_NAMES = {"predictions", "preds", "output", "results"}
_SHARD_WORD = re.compile(r"(?i)(^|[-_. ])(shard|part|chunk|batch|rank|split|retry)$")
# In 0.25 the point is a decimal one. In v1.10 and 1.10.2 it parts two numbers.
_NUMBER = re.compile(r"((?<![\dvV])(?<!\d\.)\d+\.\d+(?!\.?\d)|\d+)")


def in_numeric_order(sources: Sequence[Source]) -> list[Source]:
    """Sorts files whose names differ only in numbers among themselves. The others keep their places."""
    places: dict[tuple[str, ...], list[int]] = defaultdict(list)
    parts = [_NUMBER.split(source.name) for source in sources]
    for place, own in enumerate(parts):
        places[tuple(own[::2])].append(place)
    ordered = list(sources)
    for alike in places.values():
        by_number = sorted(alike, key=lambda place: list(map(float, parts[place][1::2])))
        for place, other in zip(alike, by_number, strict=True):
            ordered[place] = sources[other]
    return ordered


class NamedFile(Struct, frozen=True):
    source: Source
    model: str | None  # what its name says, if anything
    folder: str | None

    def model_name(self, template: str | None, found: str | None = None, unnamed: str | None = None) -> str:
        """Names a run's model. `template` is --model, and `found` the model that the rows name."""
        stem = self.source.path and self.source.stem
        known = {"model": found or self.model or unnamed, "stem": stem, "folder": self.folder}

        def fill(field: re.Match[str]) -> str:
            if value := known[field[1]]:
                return str(value)
            if template is not None:
                raise InputError(f"{self.source.name} has no {field[1]} to put in --model {template}.")
            raise InputError(f"{self.source.name}: nothing says which model this is. Give --model (in Python, model=).")

        return re.sub(r"\{(model|stem|folder)\}", fill, template or "{model}")


def named_files(sources: Sequence[Source]) -> list[NamedFile]:
    """Names each file's model by its stem. Files of one name, and those such as `predictions`, go by their folders."""
    models = distinct_names(list(map(_model, sources)), [source.path for source in sources])
    return [
        NamedFile(source, model, _folder(source.path)[-1] if source.path else None)
        for source, model in zip(sources, models, strict=True)
    ]


def as_shards(files: Sequence[NamedFile]) -> list[NamedFile]:
    """Names the model of a run's files by the words that their names begin with, or else by their folder."""
    model = files[0].model
    if len({file.model for file in files}) > 1:
        words = [re.split(r"(?=[-_. ])", file.model or "") for file in files]
        folders = {file.source.path.parent.name if file.source.path else "" for file in files}
        model = _SHARD_WORD.sub("", "".join(words[0][: _shared_length(words)]))
        if (not model or model.lower() in _GENERIC_NAMES) and len(folders) == 1:
            model = folders.pop().removeprefix("..")
    return [replace(file, model=model or None) for file in files]


def _folder(path: Path) -> tuple[str, ...]:
    return Path(os.path.normpath(path.absolute())).parent.parts


def _model(source: Source) -> str | None:
    if source.path is None:
        return None
    if source.stem.lower() not in _GENERIC_NAMES:
        return source.stem
    return None if source.path.parent.name in ("", "..") else source.path.parent.name


def distinct_names(names: Sequence[str | None], paths: Sequence[Path | None]) -> list[str | None]:
    """Replaces a name that files in several folders share with the parts of their paths that tell them apart."""
    folders: dict[str | None, set[tuple[str, ...]]] = defaultdict(set)
    for name, path in zip(names, paths, strict=True):
        if name and path:
            folders[name].add(_folder(path))
    apart = {(name, own): part for name, all_ in folders.items() if len(all_) > 1 for own, part in _own_parts(all_)}
    # A folder that holds several of these files cannot name them all.
    uses = Counter([*apart.values(), *(name for name, all_ in folders.items() if len(all_) == 1)])
    found = (apart.get((name, _folder(path))) if path else None for name, path in zip(names, paths, strict=True))
    return [
        name if part is None else part if uses[part] == 1 else f"{part}/{name}"
        for name, part in zip(names, found, strict=True)
    ]


def _own_parts(folders: set[tuple[str, ...]]) -> list[tuple[tuple[str, ...], str]]:
    """Leaves out what all the folders begin and end with."""
    start = _shared_length(folders)
    end = _shared_length(parts[start:][::-1] for parts in folders)
    return [(own, "/".join(own[start : len(own) - end]) or own[-1]) for own in folders]


def _shared_length(folders: Iterable[Sequence[str]]) -> int:
    return sum(1 for _ in takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False)))
