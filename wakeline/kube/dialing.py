"""Opening a connection to an API server: directly or through a proxy, and then with TLS."""

import asyncio
import base64
import socket
import ssl
from typing import NamedTuple

import aiohappyeyeballs
from yarl import URL

from wakeline.kube.connection import Connection

_CONNECT_WITHIN = 5
_NEXT_ADDRESS_AFTER = 0.25
_SOCKS_PORT = 1080


class ProxyFailed(OSError):
    pass


class Route(NamedTuple):
    """Connections of equal routes can stand in for each other."""

    host: str
    port: int
    tls_name: str | None
    """The name in the server's certificate. Without one, there is no TLS."""
    tls: ssl.SSLContext
    proxy: URL | None


async def dial(route: Route) -> Connection:
    async with asyncio.timeout(_CONNECT_WITHIN):
        if route.proxy is None:
            connection = await _over(await _connect(route.host, route.port))
        else:
            try:
                connection = await _through(route.proxy, route)
            except OSError:
                raise ProxyFailed from None
        if route.tls_name is None:
            return connection
        return await _with_tls(connection, route.tls, route.tls_name)


def is_socks(proxy: URL) -> bool:
    return proxy.scheme.startswith("socks")


def proxy_authorization(proxy: URL) -> str:
    """The header's line, if the proxy's URL has credentials."""
    if proxy.user is None and proxy.password is None:
        return ""
    pair = f"{proxy.user or ''}:{proxy.password or ''}".encode()
    return f"Proxy-Authorization: Basic {base64.b64encode(pair).decode()}\r\n"


async def _through(proxy: URL, route: Route) -> Connection:
    host, port = str(proxy.raw_host), proxy.port or _SOCKS_PORT
    if is_socks(proxy):
        return await _through_socks(proxy, host, port, route)
    connection = await _over(await _connect(host, port))
    if proxy.scheme == "https":
        connection = await _with_tls(connection, route.tls, host)
    if route.tls_name is not None:  # A plain request names its server itself, and needs no tunnel.
        await _open_tunnel(connection, proxy, route)
    return connection


async def _through_socks(proxy: URL, host: str, port: int, route: Route) -> Connection:
    from python_socks import ProxyError, ProxyType  # Slow, and few need it.
    from python_socks.async_.asyncio import Proxy

    socks = Proxy(ProxyType.SOCKS5, host, port, proxy.user, proxy.password, rdns=True)
    try:
        return await _over(await socks.connect(route.host, route.port))
    except ProxyError:
        raise ProxyFailed from None


async def _open_tunnel(connection: Connection, proxy: URL, route: Route) -> None:
    target = f"[{route.host}]:{route.port}" if ":" in route.host else f"{route.host}:{route.port}"
    request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{proxy_authorization(proxy)}\r\n"
    try:
        if await connection.ask(request.encode(), _CONNECT_WITHIN, is_stream=True) != 200:
            raise ProxyFailed
    except BaseException:
        connection.close()
        raise


async def _connect(host: str, port: int) -> socket.socket:
    addresses = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return await aiohappyeyeballs.start_connection(
        addresses, happy_eyeballs_delay=_NEXT_ADDRESS_AFTER
    )


async def _over(connected: socket.socket) -> Connection:
    _, connection = await asyncio.get_running_loop().create_connection(Connection, sock=connected)
    return connection


async def _with_tls(below: Connection, tls: ssl.SSLContext, name: str) -> Connection:
    secured = Connection()
    try:
        if not below.is_open:  # uvloop would write to it all the same, and log a traceback.
            raise ConnectionResetError
        transport = await asyncio.get_running_loop().start_tls(
            below.transport, secured, tls, server_hostname=name.rstrip(".")
        )
        if transport is None:  # It was lost just after the handshake.
            raise ConnectionResetError
    except BaseException:
        below.close()
        raise
    secured.socket = below.socket
    secured.transport = transport
    return secured
