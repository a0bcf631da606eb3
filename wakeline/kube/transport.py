"""HTTP to one API server. Every failure comes out as an `ApiError`."""

import asyncio
import copy
import logging
import os
import socket
import ssl
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import urlencode

import orjson
from yarl import URL

from wakeline._internal.objects.documents import Json
from wakeline.errors import ApiError, SetupError, scrubber
from wakeline.kube import dialing, wire
from wakeline.kube.batching import Batching
from wakeline.kube.config import Access
from wakeline.kube.connection import Connection
from wakeline.kube.credentials import Credentials, CredentialSource
from wakeline.kube.dialing import ProxyFailed, Route
from wakeline.kube.pool import Pool
from wakeline.kube.proxies import proxy_for

logger = logging.getLogger("wakeline")

JSON = "application/json"

_OUR_HEADERS = "User-Agent: wakeline\r\n"
_REPEATABLE = ("GET", "DELETE")
_BURST, _BURST_WITHIN = 50, 0.5
_GATHER_FOR = 0.15
_FULL_READ = 2**17
"""After a read of so many bytes, more are waiting already."""
_OF_A_FINALIZER = "prefer a domain-qualified finalizer name"
"""Nobody can act on this warning: stored objects carry the name, as each VM does."""
_MOST_TRIES = 11
"""As in client-go, which follows ten redirects, and comes again ten times."""


class _Request(NamedTuple):
    method: str
    target: str
    headers: str
    content: bytes
    timeout: float
    is_stream: bool = False


class _Redirected(Exception):
    def __init__(self, location: str) -> None:
        self.location = location


class Transport:
    def __init__(self, access: Access, *, waits: bool = False) -> None:
        try:
            server = URL(access.server).with_user(None)
        except ValueError:
            raise SetupError("the kubeconfig's server is not a URL: correct it") from None
        self._server_name = access.cluster.get("tls-server-name")
        self._configured_proxy = access.cluster.get("proxy-url")
        self._credentials = CredentialSource(access)
        self._waits = waits
        self._sends_token = True
        self._encoding = "identity" if access.cluster.get("disable-compression") else "gzip"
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
    ) -> Json:
        content = b"" if body is None else _encoded(body, content_type)
        headers = f"Accept: {accept}\r\nAccept-Encoding: {self._encoding}\r\n"
        if content:
            headers += f"Content-Type: {content_type}\r\nContent-Length: {len(content)}\r\n"
        started = time.monotonic()
        self._batching.in_flight += 1
        try:
            request = _Request(method, _target(path, query), headers, content, timeout)
            route, connection = await self._exchange(request)
        finally:
            self._batching.in_flight -= 1
        answer, encoding = connection.take_body(), connection.header(b"content-encoding")
        self._pool.put_back(route, connection)
        if batch := self._batching.wait(took=time.monotonic() - started):
            await batch
        return wire.parse(wire.unpacked(answer, encoding))

    @asynccontextmanager
    async def stream(
        self, path: str, query: Mapping[str, str], idle: float
    ) -> AsyncIterator[AsyncIterator[Json]]:
        headers = f"Accept: {JSON}\r\nAccept-Encoding: identity\r\n"
        request = _Request("GET", _target(path, query), headers, b"", idle, is_stream=True)
        route, connection = await self._exchange(request)
        try:
            yield wire.documents(self._chunks(connection, idle))
        except BaseException:
            connection.close()
            raise
        connection.resume()  # Its last chunk may have paused it.
        # Each watch is restarted twice a minute, and a TLS handshake is most of the cost.
        self._pool.put_back(route, connection)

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

    async def _exchange(self, request: _Request) -> tuple[Route, Connection]:
        """Returns once the server has accepted the request. The connection has the answer."""
        hop, tries_left = self, _MOST_TRIES
        while True:
            tries_left -= 1
            try:
                return await hop._send(request)
            except _Redirected as redirect:
                if not tries_left:
                    raise ApiError(f"{self._server} redirects without end") from None
                hop, request = hop._redirected(request, redirect.location)
            except ApiError as error:
                if not (self._waits and error.transient and error.retry_after and tries_left):
                    raise
                await asyncio.sleep(error.retry_after)

    def _redirected(self, request: _Request, location: str) -> tuple[Self, _Request]:
        """A token is for the kubeconfig's host alone."""
        try:
            url = URL(self.address.rstrip("/") + request.target, encoded=True).join(URL(location))
            hop = self.at(str(url.origin()))
        except (ValueError, SetupError):
            raise ApiError(f"{self._server} redirects to what is not a URL") from None
        hop._sends_token = self._sends_token and url.host == self._server.host
        return hop, request._replace(target=url.raw_path_qs)

    async def _send(self, request: _Request) -> tuple[Route, Connection]:
        method, target, headers, content, timeout, is_stream = request
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._fixed_headers}{headers}"
        may_renew, may_repeat = True, method in _REPEATABLE
        while True:
            credentials = await self._credentials.current()
            route = self._route_with(credentials)
            # As with kubectl, no credential travels unencrypted.
            identity = credentials.header_lines if self._has_tls and self._sends_token else ""
            sent = f"{head}{identity}\r\n".encode() + content
            connection = kept = self._pool.take(route)
            try:
                connection = kept or await dialing.dial(route)
                status = await connection.ask(sent, timeout, is_stream=is_stream)
                if warned := connection.header(b"warning"):
                    _pass_on(warned)
                if status < 300:
                    return route, connection
                refusal = await connection.read_rest(timeout)
            except BaseException as error:
                if connection:
                    connection.close()
                if kept and isinstance(error, TimeoutError):
                    self._pool.distrust(route)
                if kept and may_repeat and isinstance(error, ConnectionError):
                    may_repeat = False  # The server may have closed it just as we took it.
                    continue
                if isinstance(error, OSError):
                    raise self._unreachable(error) from None
                raise
            self._pool.put_back(route, connection)
            # After the others a client asks again by GET, and a write would seem to have worked.
            is_followed = status in (307, 308) or (method == "GET" and status in (301, 302, 303))
            if is_followed and (location := connection.header(b"location")):
                raise _Redirected(location)
            if not (status == 401 and self._credentials.rejected(credentials) and may_renew):
                refusal = wire.unpacked(refusal, connection.header(b"content-encoding"))
                raise wire.refusal(status, refusal, connection.header(b"retry-after"))
            may_renew = False

    async def _chunks(self, connection: Connection, idle: float) -> AsyncIterator[bytes]:
        """In a burst, let changes pile up: one by one, each wakes three processes.

        `batching.py` says how much CPU time the two of them save.
        """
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


def _target(path: str, query: Mapping[str, str] | None) -> str:
    return f"{path}?{urlencode(query)}" if query else path


def _encoded(body: Json, content_type: str) -> bytes:
    return wire.encode(body) if content_type.endswith("yaml") else orjson.dumps(body)


def _pass_on(header: str) -> None:
    for each in wire.warnings(header):
        if _OF_A_FINALIZER not in each:
            _warn_once(scrubber.get()(each))


@lru_cache(maxsize=1024)
def _warn_once(text: str) -> None:
    logger.warning("the API server warns: %s", "".join(x if x.isprintable() else "?" for x in text))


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
