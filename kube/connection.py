"""One HTTP/1.1 connection, which carries one request at a time. httptools parses the answers.

A general client spends several times as much CPU on a request as the API server's answer takes
to decode, on cookies, redirects and URLs that never change here.
"""

import asyncio
from typing import cast

import httptools

_PAUSE_ABOVE = 2**20
"""Bytes of a stream that its reader has not taken yet."""


class Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._parser = httptools.HttpResponseParser(self)
        self.socket: asyncio.Transport
        """Below TLS, so that a pause leaves the bytes with the kernel."""
        self.transport: asyncio.Transport
        self.is_closed = False
        self.idle_since = 0.0
        self._progress: asyncio.Future[None] | None = None
        self._is_stream = False
        self._is_reusable = False
        self._is_complete = True
        self._begin_answer()

    @property
    def can_be_reused(self) -> bool:
        return self._is_complete and self._is_reusable and not self.is_closed

    def send(self, request: bytes, *, is_stream: bool = False) -> None:
        """A stream's reader is woken by each part of the answer, and any other by its end."""
        self._begin_answer()
        self._is_complete = False
        self._is_stream = is_stream
        if self.is_closed or self.transport.is_closing():
            raise ConnectionResetError
        self.transport.write(request)

    async def read_status(self) -> int:
        while not self.status:
            await self._wait()
        return self.status

    async def read_body(self) -> bytes:
        while not self._is_complete:
            await self._wait()
        return self._take()

    async def read_some(self) -> bytes:
        """It is empty at the end of the answer."""
        while not (self._body or self._is_complete):
            await self._wait()
        return self._take()

    def pause(self) -> None:
        """Until the next read."""
        if not self.socket.is_closing():
            self.socket.pause_reading()

    def close(self) -> None:
        self.transport.abort()
        self.socket.abort()
        self.is_closed = True

    # What the event loop calls.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.socket = self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self.close()
        if self._is_stream and sum(map(len, self._body)) > _PAUSE_ABOVE:
            self.pause()
        if self._is_stream or self._is_complete or self.is_closed:
            self._wake()

    def connection_lost(self, error: Exception | None) -> None:
        ends_with_connection = self.status and not self._has_length
        if ends_with_connection and not (error or self.is_closed):
            self._is_complete = True
        self.is_closed = True
        self._wake()

    # What the parser calls.

    def on_message_begin(self) -> None:
        if self._is_complete:
            raise ConnectionError("an answer to no request")

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name in (b"content-length", b"transfer-encoding"):
            self._has_length = True
        elif name == b"retry-after":
            self.retry_after = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # A lower one precedes the answer.
            self.status = status
            self._is_reusable = self._parser.should_keep_alive()

    def on_body(self, part: bytes) -> None:
        self._body.append(part)

    def on_message_complete(self) -> None:
        self._is_complete = bool(self.status)

    def _begin_answer(self) -> None:
        self.status = 0
        self.retry_after = ""
        self._has_length = False
        self._body: list[bytes] = []

    def _take(self) -> bytes:
        body = b"".join(self._body)
        self._body.clear()
        return body

    async def _wait(self) -> None:
        if self.is_closed:
            raise ConnectionResetError
        if self._is_stream and not self.socket.is_closing():
            self.socket.resume_reading()
        self._progress = self._loop.create_future()
        await self._progress

    def _wake(self) -> None:
        if self._progress and not self._progress.done():
            self._progress.set_result(None)
