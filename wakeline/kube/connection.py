"""One HTTP/1.1 connection, which carries one request at a time. httptools parses the answers.

With aiohttp in its place, `make bench-instructions` counts 0.5 million more instructions a VM,
which is 7% of a worker's CPU.
"""

import asyncio
from collections.abc import Callable
from typing import cast

import httptools

_PAUSE_ABOVE = 2**20
"""Bytes of a stream that its reader has not taken yet."""


class Connection(asyncio.Protocol):
    """The methods whose names begin with `on_` are the parser's callbacks."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.socket: asyncio.Transport
        """Below TLS, so that a pause leaves the bytes with the kernel."""
        self.transport: asyncio.Transport
        self.status = 0
        self.is_closed = False
        self.idle_since = 0.0
        self._headers: dict[bytes, bytes] = {}
        """Those of one name are joined, as HTTP allows."""
        self._body: list[bytes] = []
        self.on_body = self._body.append
        self._parser = httptools.HttpResponseParser(self)
        # Some proxies and load balancers send these.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        self._progress: asyncio.Future[None] | None = None
        self._is_stream = False
        self._is_reusable = False
        self._is_complete = True
        self._has_timed_out = False

    @property
    def can_be_reused(self) -> bool:
        return self._is_complete and self._is_reusable and self.is_open

    @property
    def is_open(self) -> bool:
        """The transports know of a close some turns of the event loop before we are told."""
        return not (self.is_closed or self.transport.is_closing() or self.socket.is_closing())

    def header(self, name: bytes) -> str:
        """`name` is in lower case."""
        return self._headers.get(name, b"").decode(errors="replace")

    async def ask(self, request: bytes, timeout: float, *, is_stream: bool = False) -> int:
        """Returns the status: of a stream as soon as it comes, and else with the whole answer."""
        if not self.is_open:
            raise ConnectionResetError
        self.status = 0
        self._headers.clear()
        self._body.clear()
        self._is_complete = False
        self._is_stream = is_stream
        self.transport.write(request)
        await self._until(self._has_status if is_stream else self._has_ended, timeout)
        return self.status

    async def read_some(self, timeout: float) -> bytes:
        """Of a stream. It is empty at the end."""
        await self._until(lambda: bool(self._body) or self._is_complete, timeout)
        return self.take_body()

    async def read_rest(self, timeout: float) -> bytes:
        await self._until(self._has_ended, timeout)
        return self.take_body()

    def take_body(self) -> bytes:
        body = b"".join(self._body)
        self._body.clear()
        return body

    def pause(self) -> None:
        """Until the next read."""
        if not self.socket.is_closing():
            self.socket.pause_reading()

    def resume(self) -> None:
        if not self.socket.is_closing():
            self.socket.resume_reading()

    def close(self) -> None:
        self.transport.abort()
        self.socket.abort()
        self.is_closed = True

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

    def connection_lost(self, exc: Exception | None) -> None:
        is_framed = self.header(b"content-length") or self.header(b"transfer-encoding")
        if self.status and not (is_framed or exc or self.is_closed):
            self._is_complete = True
        self.is_closed = True
        self._wake()

    def on_message_begin(self) -> None:
        if self._is_complete:
            raise ConnectionError("an answer to no request")

    def on_header(self, name: bytes, value: bytes) -> None:
        name, known = name.lower(), self._headers
        known[name] = known[name] + b", " + value if name in known else value

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:  # A lower one precedes the answer.
            self.status = status
            self._is_reusable = self._parser.should_keep_alive()

    def on_message_complete(self) -> None:
        self._is_complete = bool(self.status)

    def _has_status(self) -> bool:
        return bool(self.status)

    def _has_ended(self) -> bool:
        return self._is_complete

    async def _until(self, condition: Callable[[], bool], timeout: float) -> None:
        timer = self._loop.call_later(timeout, self._time_out)
        try:
            while not condition():
                if self.is_closed:
                    raise TimeoutError if self._has_timed_out else ConnectionResetError
                if self._is_stream:
                    self.resume()
                self._progress = self._loop.create_future()
                await self._progress
        finally:
            timer.cancel()

    def _time_out(self) -> None:
        self._has_timed_out = True
        self.close()
        self._wake()

    def _wake(self) -> None:
        if self._progress and not self._progress.done():
            self._progress.set_result(None)
