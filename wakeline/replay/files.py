"""Exported logs: a header, records, and an end mark, as msgpack or as JSON Lines."""

import codecs
import io
import os
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import msgpack
import orjson

from wakeline._internal.objects.documents import Json
from wakeline.errors import SetupError
from wakeline.events import gaps
from wakeline.replay.records import problem_with

FORMAT = 2
MAX_RECORD = 16 * 2**20

_HEADER = {"record": "wakeline-log", "format": FORMAT}
_CUT_OFF = "the file ends too soon: its export or its copy was interrupted. Export it again"
_FOREIGN = "this is not a log from `wakeline log export`"
_TOO_LARGE = f"a record is larger than {MAX_RECORD // 2**20} MiB"


class BadFile(SetupError):
    def __init__(self, path: Path, place: str, problem: str) -> None:
        super().__init__(f"{path}{place and ', '}{place}: {problem}")


class NotALog(BadFile):
    """It may still be something else that we read."""


@contextmanager
def writing(path: Path | None, *, as_text: bool) -> Iterator[Callable[[Json], None]]:
    """The file gets its end mark, and then its name, only if the block ends without an error."""
    draft = path.with_name(f"{path.name}.partial") if path else None
    try:
        with _create(draft) as stream:
            checksum = 0

            def write(record: Json) -> None:
                nonlocal checksum
                checksum = zlib.crc32(encoded := _encode(record, as_text), checksum)
                stream.write(encoded)
                stream.flush()

            write(_HEADER)
            yield write
            # Text is there to be edited, so it gets no checksum.
            write({"record": "end"} | ({} if as_text else {"crc32": checksum}))
        if draft and path:
            draft.replace(path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None


def as_json_lines(records: Iterable[Json]) -> bytes:
    """A whole file, as `writing` would leave it."""
    return b"".join(_encode(each, as_text=True) for each in (_HEADER, *records, {"record": "end"}))


def read(path: Path) -> Iterator[tuple[str, Json]]:
    """Each record and its place in the file, one at a time."""
    return ((place, checked(path, place, record)) for place, record in read_unchecked(path))


def checked(path: Path, place: str, record: Any) -> Json:
    if problem := why_unfit(record):
        raise BadFile(path, place, problem)
    return cast(Json, record)


def fit_or_gap(record: Json) -> Json:
    """A record from NATS, or a gap in its place if no file could hold it."""
    problem = why_unfit(record)
    return gaps.left_out(time.time(), problem) if problem else record


def why_unfit(record: Any) -> str | None:
    """What keeps a record out of a file."""
    try:
        orjson.dumps(record)
    except orjson.JSONEncodeError:
        return "a record is not JSON data, or is nested over 254 deep"
    return problem_with(record)


def read_unchecked(path: Path) -> Iterator[tuple[str, Any]]:
    with opened(path) as stream:
        is_msgpack = 0x80 <= stream.read(1)[0] <= 0x8F
        stream.seek(0)
        entries = _unpack(path, stream) if is_msgpack else _parse_lines(path, stream)
        _check_header(path, entries)
        place = "the header"
        for place, record in entries:
            if isinstance(record, dict) and record.get("record") == "end":
                for place, _ in entries:
                    raise BadFile(
                        path, place, "more follows the end mark: use one file for each log"
                    )
                return
            yield place, record
        raise BadFile(path, f"after {place}", _CUT_OFF)


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    try:
        stream = path.open("rb")
    except OSError as error:
        raise BadFile(path, "", f"cannot read it: {error.strerror}") from None
    with stream:
        if not stream.peek(1):
            raise BadFile(path, "", "the file is empty")
        if not stream.seekable():
            raise BadFile(path, "", "a pipe cannot be read twice: save it to a file first")
        yield stream


def as_text(stream: BinaryIO) -> io.TextIOWrapper:
    """With any line ending, and in UTF-16 too, which is what Windows PowerShell's `>` writes."""
    wide = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    stream.seek(0)
    return io.TextIOWrapper(stream, "utf-16" if wide else "utf-8-sig", "surrogateescape")


def _create(path: Path | None) -> BinaryIO:
    if path is None:
        return open(sys.stdout.fileno(), "wb", closefd=False)
    return os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb")


def _encode(record: Json, as_text: bool) -> bytes:
    if as_text:
        return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
    return cast(bytes, msgpack.packb(record))


def _check_header(path: Path, entries: Iterator[tuple[str, Any]]) -> None:
    try:
        place, header = next(entries, ("", None))
    except BadFile:
        place, header = "at its start", None
    if not isinstance(header, dict) or header.get("record") != _HEADER["record"]:
        raise NotALog(path, place, _FOREIGN)
    if (found := header.get("format")) not in (1, FORMAT):
        raise BadFile(path, place, f"format {found!r:.20} is not known here: upgrade Wakeline")


def _parse_lines(path: Path, stream: BinaryIO) -> Iterator[tuple[str, Any]]:
    text, number = as_text(stream), 0
    try:
        while line := text.readline(MAX_RECORD):
            place = f"line {(number := number + 1)}"
            if len(line) == MAX_RECORD:
                raise BadFile(path, place, _TOO_LARGE)
            if line.strip():
                yield place, _parse_line(path, place, line)
    except UnicodeError:
        raise BadFile(path, f"after line {number}", "this is not text: save it as UTF-8") from None


def _parse_line(path: Path, place: str, line: str) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError as error:
        problem = f"not JSON: {error.msg}" if line.endswith("\n") else _CUT_OFF
        raise BadFile(path, f"{place}, column {error.colno}", problem) from None


def _unpack(path: Path, stream: BinaryIO) -> Iterator[tuple[str, Any]]:
    unpacker = msgpack.Unpacker(stream, max_buffer_size=MAX_RECORD, max_array_len=2**20)
    checksum = 0
    with path.open("rb") as again:
        while True:
            place = f"byte {(start := unpacker.tell())}"
            try:
                record = unpacker.unpack()
            except msgpack.OutOfData:
                if again.read(1):
                    raise BadFile(path, place, _CUT_OFF) from None
                return
            except (ValueError, TypeError, OverflowError, msgpack.UnpackException):
                raise BadFile(path, place, f"the data is damaged, or {_TOO_LARGE}") from None
            if (size := unpacker.tell() - start) > MAX_RECORD:
                raise BadFile(path, place, _TOO_LARGE)
            is_end = isinstance(record, dict) and record.get("record") == "end"
            if is_end and record.get("crc32") != checksum:
                raise BadFile(path, f"before {place}", "the data is damaged: its checksum is wrong")
            checksum = zlib.crc32(again.read(size), checksum)
            yield place, record
