"""HTTP to one API server. Every failure comes out as an `ApiError`."""

import asyncio
import copy
import os
import ssl
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Self

import aiohttp
import orjson
from yarl import URL

from wakeline._internal.documents import Json
from wakeline.errors import ApiError, SetupError
from wakeline.kube import wire
from wakeline.kube.config import Access
from wakeline.kube.credentials import CredentialSource
from wakeline.kube.proxies import proxy_for
from wakeline.kube.socks import SocksConnector, SocksFailed

JSON = "application/json"

_CONNECT_TIMEOUT = 5
_BURST, _BURST_WITHIN = 50, 0.5
_GATHER_FOR = 0.05


class Transport:
    def __init__(self, access: Access) -> None:
        try:
            self._server = URL(access.server).with_user(None)
        except ValueError:
            raise SetupError("the kubeconfig's server is not a URL: correct it") from None
        self._server_name = access.cluster.get("tls-server-name")
        self._configured_proxy = access.cluster.get("proxy-url")
        self._credentials = CredentialSource(access)
        self._sessions: dict[URL | None, aiohttp.ClientSession] = {}
        self._route()

    @property
    def address(self) -> str:
        """Without credentials."""
        return str(self._server)

    def at(self, url: str) -> Self:
        """The same credentials and connections, for another address of the same installation."""
        other = copy.copy(self)
        other._server = URL(url, encoded=True)
        if other._server.host != self._server.host:
            other._server_name = None
        other._route()
        return other

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 30,
    ) -> Json:
        limits = aiohttp.ClientTimeout(total=timeout, connect=_CONNECT_TIMEOUT)
        async with self._open(method, path, query, body, headers, limits) as response:
            return wire.parse(await response.read())

    @asynccontextmanager
    async def stream(
        self, path: str, query: Mapping[str, str], idle: float
    ) -> AsyncIterator[AsyncIterator[Json]]:
        limits = aiohttp.ClientTimeout(connect=_CONNECT_TIMEOUT, sock_read=idle)
        async with self._open("GET", path, query, None, None, limits) as response:
            chunks = _gathered(response.content.iter_any())
            yield (wire.parse(line) async for line in wire.lines(chunks))

    def _route(self) -> None:
        """aiohttp takes an HTTP proxy with each request, but a SOCKS proxy for a session."""
        proxy = proxy_for(self._server, self._configured_proxy, os.environ)
        socks = proxy if proxy and proxy.scheme.startswith("socks") else None
        if socks not in self._sessions:
            self._sessions[socks] = _new_session(socks)
        self._session, self._proxy = self._sessions[socks], None if socks else proxy

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        body: Json | None,
        headers: Mapping[str, str] | None,
        limits: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        url = self._server.with_path(self._server.raw_path.rstrip("/") + path, encoded=True)
        url = url.with_query(query) if query else url
        wanted = {"Accept": JSON, "Content-Type": JSON, **(headers or {})}
        try:
            for first_try in (True, False):
                credentials = await self._credentials.current()
                # As with kubectl, no credential travels unencrypted.
                async with self._session.request(
                    method,
                    url,
                    data=None if body is None else orjson.dumps(body),
                    headers=[*wanted.items(), *credentials.headers * (url.scheme == "https")],
                    ssl=credentials.tls,
                    server_hostname=self._server_name,
                    proxy=self._proxy,
                    timeout=limits,
                    allow_redirects=False,
                ) as response:
                    if response.status < 300:
                        yield response
                        return
                    stale = response.status == 401 and self._credentials.rejected(credentials)
                    if not (stale and first_try):
                        wait = response.headers.get("Retry-After", "")
                        raise wire.refusal(response.status, await response.read(), wait)
        except (aiohttp.ClientError, OSError) as error:
            raise ApiError(f"cannot reach {self._server}: {_cause(error)}") from None


async def _gathered(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """In a burst, let changes pile up: one by one, each wakes three processes."""
    recent: deque[float] = deque(maxlen=_BURST)
    async for chunk in chunks:
        yield chunk
        recent += [time.monotonic()] * min(_BURST, chunk.count(b"\n"))
        if len(recent) == _BURST and time.monotonic() - recent[0] < _BURST_WITHIN:
            await asyncio.sleep(_GATHER_FOR)


def _new_session(socks: URL | None) -> aiohttp.ClientSession:
    # No cap on connections: callers bound their own work, and a lease must never queue.
    connector = SocksConnector(socks, limit=0) if socks else aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(
        connector=connector,
        headers={"User-Agent": "wakeline", "Accept-Encoding": "identity"},
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def _cause(error: Exception) -> str:
    """In our own words: aiohttp's can quote a proxy's URL, with its password."""
    match error:
        case aiohttp.ClientConnectorCertificateError() | ssl.SSLCertVerificationError():
            return "its certificate is not trusted; check the kubeconfig's certificate-authority"
        case aiohttp.ClientHttpProxyError() | aiohttp.ClientProxyConnectionError() | SocksFailed():
            return "the proxy does not let us through"
        case aiohttp.ClientConnectorDNSError():
            return "its name does not resolve"
        case TimeoutError():
            return "no answer in time"
        case _:
            return "the connection was refused or lost"
