"""Encoding for an API server, and decoding what it sends."""

import gzip
import re
import zlib
from collections.abc import AsyncIterable, AsyncIterator

import orjson

from wakeline._internal.objects.documents import Json
from wakeline.errors import ApiError, Conflict, NameInUse, NotServed

MAX_LINE = 32 * 2**20
"""Well above the largest object: etcd takes 1.5 MiB, and JSON escapes can make that six times."""
MAX_DEPTH = 100

_BRACKET_OR_STRING = re.compile(rb'[\[\]{}]|"[^"\\]*(?:\\.[^"\\]*)*"')
NOT_KUBERNETES = "the answer is not Kubernetes JSON: check the kubeconfig's server address"


_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')
_UNSAFE_IN_YAML = re.compile(
    rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8\xa9]|\xef\xbb\xbf|\xef\xbf[\xbe\xbf]"
)
"""In UTF-8. YAML 1.1 refuses some of these characters, and takes the others for line breaks."""


def encode(body: Json) -> bytes:
    """As JSON that is the same to a YAML parser, which an apply goes through."""
    return _UNSAFE_IN_YAML.sub(lambda x: b"\\u%04x" % ord(x[0].decode()), orjson.dumps(body))


def unpacked(body: bytes, encoding: str) -> bytes:
    try:
        return gzip.decompress(body) if encoding.lower() == "gzip" else body
    except (OSError, EOFError, zlib.error):
        raise ApiError(NOT_KUBERNETES) from None


def warnings(header: str) -> list[str]:
    return [re.sub(r"\\(.)", r"\1", each) for each in _WARNING.findall(header)]


def parse(raw: bytes) -> Json:
    try:
        try:
            document = orjson.loads(raw)
            if raw.count(b"{") + raw.count(b"[") > 2 * MAX_DEPTH:
                orjson.dumps(document)  # Refuses deep nesting, which would break every later step.
        except (orjson.JSONDecodeError, orjson.JSONEncodeError):
            document = orjson.loads(_flattened(raw))
    except orjson.JSONDecodeError:
        document = None
    if not isinstance(document, dict):
        raise ApiError(NOT_KUBERNETES)
    return document


def _flattened(raw: bytes) -> bytes:
    """Null for whatever is nested too deep, so that one such object cannot spoil a whole list."""
    kept, depth, start = [], 0, 0
    for token in _BRACKET_OR_STRING.finditer(raw):
        if token[0] in b"[{":
            depth += 1
            if depth == MAX_DEPTH + 1:
                kept.append(raw[start : token.start()] + b"null")
        elif token[0] in b"]}":
            depth -= 1
            if depth == MAX_DEPTH:
                start = token.end()
    return b"".join(kept) + raw[start:]


async def documents(chunks: AsyncIterable[bytes]) -> AsyncIterator[Json]:
    """One from each line. A fragment at the end is dropped, and comes again on the next watch."""
    buffer = bytearray()
    async for chunk in chunks:
        buffer += chunk
        if b"\n" in chunk:
            *whole, rest = bytes(buffer).split(b"\n")
            buffer[:] = rest
            for line in filter(bytes.strip, whole):
                yield parse(line)
        if len(buffer) > MAX_LINE:
            raise ApiError(f"the watch sent a line of more than {MAX_LINE // 2**20} MiB")


def refusal(status: int, body: bytes, retry_after: str = "") -> ApiError:
    try:
        details = parse(body)
    except ApiError:
        details = {}  # A proxy's page.
    if retry_after.isdecimal():
        details["details"] = {"retryAfterSeconds": int(retry_after)}
    return from_status(details | {"code": status})


def from_status(status: Json) -> ApiError:
    code = status.get("code", 500)
    message = status.get("message") or f"the API server answered {code}"
    if code == 409:
        return NameInUse(message) if status.get("reason") == "AlreadyExists" else Conflict(message)
    details = status.get("details") or {}
    if code == 404 and details.get("kind") == "workspaces" and ":" in details.get("name", ""):
        # Of a path, which no object's name can be. It says nothing of what was asked for.
        remedy = "kcp is still starting, or the kubeconfig names the wrong workspace"
        return ApiError(f"{message}: {remedy}", status=503)
    if code == 404 and not details.get("name"):
        return NotServed(message)  # The API server names an object that it misses.
    if code == 401:
        message = "the API server does not accept our credentials: renew those in the kubeconfig"
    wait = details.get("retryAfterSeconds", 0)
    return ApiError(message, status=code, retry_after=min(wait, 300))
