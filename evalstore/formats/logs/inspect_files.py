"""Opens Inspect's two containers: one JSON object, or a zip archive with a member for each sample."""

from __future__ import annotations

import io
import json
import shutil
import struct
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from evalstore.errors import InputError
from evalstore.formats.json_values import parse_json, syntax_cause
from evalstore.formats.limits import MAX_DOCUMENT, MAX_RATIO, expands_too_far
from evalstore.formats.logs.documents import load_object
from evalstore.formats.logs.fields import checked
from evalstore.formats.logs.inspect_run import inspect_run
from evalstore.formats.problems import BadValue
from evalstore.formats.sources import Source
from evalstore.records import LoggedRun, ReadOptions, Warn

_ZIP_ZSTANDARD = 93  # which `zipfile` reads only from Python 3.14
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_HEADERS = ("header.json", "_journal/start.json")  # a run that is still going, or crashed, has only the second


def read_inspect_json(source: Source, options: ReadOptions, warn: Warn) -> list[LoggedRun]:
    log = checked(load_object(source), dict[str, object], source.name)
    samples = checked(log.get("samples") or [], list[object], f"{source.name}, samples")
    records = ((f"{source.name}, samples[{index}]", sample) for index, sample in enumerate(samples))
    return inspect_run(source.name, log, records, options, warn)


def read_inspect_archive(source: Source, options: ReadOptions, warn: Warn) -> list[LoggedRun]:
    with _plain_file(source) as file:
        members = _members(file, source.name)
        header = next((members[name] for name in _HEADERS if name in members), None)
        if header is None:
            raise InputError(f"{source.name}: the archive has neither {' nor '.join(_HEADERS)}.")
        samples = [info for name, info in members.items() if name.startswith("samples/") and name.endswith(".json")]
        if expands_too_far(file.seek(0, io.SEEK_END), sum(info.file_size for info in [header, *samples])):
            raise InputError(
                f"{source.name} unpacks to more than {MAX_RATIO} times its size, which is the limit. "
                "If it is genuine, convert it with `inspect log convert --to json`."
            )
        records = (_record(file, info, source.name) for info in samples)
        return inspect_run(source.name, _record(file, header, source.name)[1], records, options, warn)


@contextmanager
def _plain_file(source: Source) -> Iterator[IO[bytes]]:
    """Seeking backwards in a gzipped stream would unpack it again for each member."""
    with source.open() as stream:
        if isinstance(stream, io.BufferedReader):
            yield stream
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield copy


def _members(file: IO[bytes], source: str) -> dict[str, ZipInfo]:
    """A sample that was run again is appended under the same name, and the last one counts."""
    try:
        with ZipFile(file) as archive:
            return {info.filename: info for info in archive.infolist()}
    except (BadZipFile, ValueError, NotImplementedError, struct.error) as error:
        raise InputError(f"{source}: the zip archive is damaged or cut short ({error}).") from None


def _record(file: IO[bytes], info: ZipInfo, source: str) -> tuple[str, object]:
    place = f"{source}, member {info.filename!r}"
    try:
        return place, parse_json(_unpacked(file, info).decode())
    except json.JSONDecodeError as error:
        raise InputError(f"{place}: {syntax_cause(error)}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{place}: the text is not valid UTF-8.") from None
    except BadValue as cause:
        raise InputError(f"{place}: {cause}.") from None


def _unpacked(file: IO[bytes], info: ZipInfo) -> bytes:
    """Never unpacks more than the member declares, which is what the limits were checked on."""
    import zstandard

    if info.file_size > MAX_DOCUMENT:
        raise BadValue(f"it unpacks to more than {MAX_DOCUMENT:,} bytes, which is the limit")
    packed = _packed(file, info)
    try:
        if info.compress_type == _ZIP_ZSTANDARD:
            reader = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(packed), read_across_frames=True)
            data = reader.read(info.file_size + 1)
        elif info.compress_type == ZIP_DEFLATED:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, info.file_size + 1)
        elif info.compress_type == ZIP_STORED:
            data = packed
        else:
            raise BadValue(f"it is packed by zip method {info.compress_type}, not by deflate or Zstandard")
    except (zstandard.ZstdError, zlib.error) as error:
        raise BadValue(f"it is damaged ({error})") from None
    if len(data) != info.file_size or zlib.crc32(data) != info.CRC:
        raise BadValue("it is damaged (its size or checksum is wrong)")
    return data


def _packed(file: IO[bytes], info: ZipInfo) -> bytes:
    if not 0 <= info.header_offset <= file.seek(0, io.SEEK_END) - _LOCAL_HEADER.size - info.compress_size:
        raise BadValue("it is damaged (it lies outside the archive)")
    file.seek(info.header_offset)
    magic, name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    if magic != b"PK\x03\x04":
        raise BadValue("it is damaged (it has no header)")
    file.seek(name_length + extra_length, io.SEEK_CUR)
    return file.read(info.compress_size)
