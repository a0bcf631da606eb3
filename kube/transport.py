"""HTTP to one API server. Every failure comes out as an `ApiError`."""

import asyncio
import copy
import os
import socket
import ssl
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Self
from urllib.parse import urlencode

import orjson
from yarl import URL

from wakeline._internal.documents import Json
from wakeline.errors import ApiError, SetupError
from wakeline.kube import dialing, wire
from wakeline.kube.batching import Batching
from wakeline.kube.config import Access
from wakeline.kube.connection import Connection
from wakeline.kube.credentials import Credentials, CredentialSource
from wakeline.kube.dialing import ProxyFailed, Route
from wakeline.kube.pool import Pool
from wakeline.kube.proxies import proxy_for

JSON = "application/json"

_OUR_HEADERS = "User-Agent: wakeline\r\nAccept-Encoding: identity\r\n"
_REPEATABLE = ("GET", "DELETE")
_BURST, _BURST_WITHIN = 50, 0.5
_GATHER_FOR = 0.15
_FULL_READ = 2**17
"""After a read of so many bytes, more are waiting already."""


class Transport:
    def __init__(self, access: Access) -> None:
        try:
            server = URL(access.server).with_user(None)
        except ValueError:
            raise SetupError("the kubeconfig's server is not a URL: correct it") from None
        self._server_name = access.cluster.get("tls-server-name")
        self._configured_proxy = access.cluster.get("proxy-url")
        self._credentials = CredentialSource(access)
        self._pool = Pool()
        self._batching = Batching()
        self._point_at(server)

    @property
    def address(self) -> str:
        """Without credentials."""
        return str(self._server)

    def at(self, url: str) -> Self:
        """The same credentials and connections, for another address of the same installation."""
        other, server = copy.copy(self), URL(url, encoded=True)
        if server.host != self._server.host:
            other._server_name = None
        other._point_at(server)
        return other

    async def close(self) -> None:
        await self._pool.close()

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json | None = None,
        content_type: str = JSON,
        accept: str = JSON,
        timeout: float = 30,
        parse: Callable[[bytes], Json] = wire.parse,
    ) -> Json:
        content = b"" if body is None else orjson.dumps(body)
        head = self._head(method, path, query, accept)
        if content:
            head += f"Content-Type: {content_type}\r\nContent-Length: {len(content)}\r\n"
        started = time.monotonic()
        self._batching.in_flight += 1
        try:
            route, connection = await self._send(head, content, timeout)
        finally:
            self._batching.in_flight -= 1
        answer = connection.take_body()
        self._pool.put_back(route, connection)
        if batch := self._batching.wait(took=time.monotonic() - started):
            await batch
        return parse(answer)

    @asynccontextmanager
    async def stream(
        self, path: str, query: Mapping[str, str], idle: float
    ) -> AsyncIterator[AsyncIterator[Json]]:
        head = self._head("GET", path, query, JSON)
        _, connection = await self._send(head, b"", idle, is_stream=True)
        try:
            yield wire.documents(self._chunks(connection, idle))
        finally:
            connection.close()

    def _point_at(self, server: URL) -> None:
        """All that is the same in every request is put together here, once."""
        if server.scheme not in ("http", "https") or not server.raw_host:
            raise SetupError("the kubeconfig's server is not like https://host:port: correct it")
        self._server = server
        self._proxy = proxy = proxy_for(server, self._configured_proxy, os.environ)
        self._has_tls = server.scheme == "https"
        self._prefix = server.raw_path.rstrip("/")
        self._fixed_headers = f"Host: {server.host_port_subcomponent}\r\n{_OUR_HEADERS}"
        if proxy and not (self._has_tls or dialing.is_socks(proxy)):
            self._prefix = str(server.origin()) + self._prefix
            self._fixed_headers += dialing.proxy_authorization(proxy)
        self._route: Route | None = None

    def _route_with(self, credentials: Credentials) -> Route:
        if self._route is None or self._route.tls is not credentials.tls:
            host, port = str(self._server.raw_host), self._server.port or 0
            tls_name = (self._server_name or host) if self._has_tls else None
            self._route = Route(host, port, tls_name, credentials.tls, self._proxy)
        return self._route

    def _head(self, method: str, path: str, query: Mapping[str, str] | None, accept: str) -> str:
        target = f"{self._prefix}{path}?{urlencode(query)}" if query else self._prefix + path
        return f"{method} {target} HTTP/1.1\r\n{self._fixed_headers}Accept: {accept}\r\n"

    async def _send(
        self, head: str, content: bytes, timeout: float, *, is_stream: bool = False
    ) -> tuple[Route, Connection]:
        """Returns once the server has accepted the request. The connection has the answer."""
        may_renew, may_repeat = True, head.startswith(_REPEATABLE)
        while True:
            credentials = await self._credentials.current()
            route = self._route_with(credentials)
            # As with kubectl, no credential travels unencrypted.
            identity = credentials.header_lines if self._has_tls else ""
            request = f"{head}{identity}\r\n".encode() + content
            connection = kept = self._pool.take(route)
            try:
                connection = kept or await dialing.dial(route)
                if (status := await connection.ask(request, timeout, is_stream=is_stream)) < 300:
                    return route, connection
                refusal = await connection.read_rest(timeout)
            except BaseException as error:
                if connection:
                    connection.close()
                if kept and may_repeat and isinstance(error, ConnectionError):
                    may_repeat = False  # The server may have closed it just as we took it.
                    continue
                if isinstance(error, OSError):
                    raise self._unreachable(error) from None
                raise
            self._pool.put_back(route, connection)
            if not (status == 401 and self._credentials.rejected(credentials) and may_renew):
                raise wire.refusal(status, refusal, connection.header(b"retry-after"))
            may_renew = False

    async def _chunks(self, connection: Connection, idle: float) -> AsyncIterator[bytes]:
        """In a burst, let changes pile up: one by one, each wakes three processes."""
        recent: deque[float] = deque(maxlen=_BURST)
        while True:
            try:
                chunk = await connection.read_some(idle)
            except OSError as error:
                raise self._unreachable(error) from None
            if not chunk:
                return
            yield chunk
            recent += [time.monotonic()] * min(_BURST, chunk.count(b"\n"))
            is_burst = len(recent) == _BURST and time.monotonic() - recent[0] < _BURST_WITHIN
            if is_burst and len(chunk) < _FULL_READ:
                connection.pause()
                await asyncio.sleep(_GATHER_FOR)

    def _unreachable(self, error: OSError) -> ApiError:
        return ApiError(f"cannot reach {self._server}: {_cause(error)}")


def _cause(error: OSError) -> str:
    """In our own words: a library's can quote a proxy's URL, with its password."""
    match error:
        case ssl.SSLCertVerificationError():
            return "its certificate is not trusted; check the kubeconfig's certificate-authority"
        case ProxyFailed():
            return "the proxy does not let us through"
        case socket.gaierror():
            return "its name does not resolve"
        case TimeoutError():
            return "no answer in time"
        case _:
            return "the connection was refused or lost"
