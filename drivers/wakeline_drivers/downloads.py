"""Reading an image of the catalogue over HTTP, from any offset on."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import NamedTuple

import requests

from wakeline import ReconcileError
from wakeline.drivers.abilities import ImageSource

SILENCE = 10
"""Seconds without a byte, after which a download has failed."""

_CHUNK = 2**18
_CAUSES = {
    requests.exceptions.SSLError: "its server's certificate is not trusted",
    requests.exceptions.ProxyError: "the worker's proxy cannot reach its server",
    requests.exceptions.ChunkedEncodingError: "the download broke off",
    requests.RequestException: "its server does not answer",
}


class Download(NamedTuple):
    chunks: Iterator[bytes]
    total: int | None
    """Of the whole file."""


@contextmanager
def opened(source: ImageSource, offset: int) -> Iterator[Download]:
    headers = {"Accept-Encoding": "identity", "Range": f"bytes={offset}-"}
    try:
        with requests.get(source.url, headers=headers, stream=True, timeout=SILENCE) as response:
            yield _download(source, response, offset)
    except requests.RequestException as error:
        # Not in the error's words, which quote the URL.
        cause = next(text for kind, text in _CAUSES.items() if isinstance(error, kind))
        raise _failure(source, cause) from None


def _download(source: ImageSource, response: requests.Response, offset: int) -> Download:
    status = response.status_code
    if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        return Download(iter(()), offset)
    if status not in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
        raise _failure(source, f"its server answers {status}: check its url in the hosts file")
    begins_at = offset if status == HTTPStatus.PARTIAL_CONTENT else 0
    length = response.headers.get("Content-Length", "")
    total = begins_at + int(length) if length.isdecimal() else None
    return Download(_after(offset - begins_at, response.iter_content(_CHUNK)), total)


def _after(count: int, chunks: Iterator[bytes]) -> Iterator[bytes]:
    """For a server that ignores the range."""
    for chunk in chunks:
        yield chunk[count:]
        count = max(0, count - len(chunk))


def _failure(source: ImageSource, cause: str) -> ReconcileError:
    return ReconcileError(f"cannot pull {source.name}: {cause}", reason="ImagePullFailed")
