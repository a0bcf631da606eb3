"""Connections through a SOCKS5 proxy, for aiohttp.

The ready-made connector of aiohttp-socks drops the name that TLS is to check, which a kubeconfig
for a tunnel often sets.
"""

import asyncio
import socket
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from python_socks import ProxyError, ProxyType
from python_socks.async_.asyncio import Proxy
from yarl import URL

_DEFAULT_PORT = 1080


class SocksFailed(OSError):
    pass


class _LeftToTheProxy(AbstractResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return [ResolveResult(hostname=host, host=host, port=port, family=family, proto=0, flags=0)]

    async def close(self) -> None:
        pass


class SocksConnector(aiohttp.TCPConnector):
    def __init__(self, proxy: URL, **options: Any) -> None:
        super().__init__(resolver=_LeftToTheProxy(), **options)
        self._socks = proxy

    async def _wrap_create_connection(self, *args: Any, **given: Any) -> Any:
        url, (host, port, *_) = self._socks, given["addr_infos"][0][4]
        proxy = Proxy(
            ProxyType.SOCKS5, str(url.host), url.port or _DEFAULT_PORT, url.user, url.password, True
        )
        try:
            tunnel = await proxy.connect(host, port)
        except (ProxyError, OSError):
            raise SocksFailed from None
        tls: dict[str, Any] = {name: given.get(name) for name in ("ssl", "server_hostname")}
        return await asyncio.get_running_loop().create_connection(args[0], sock=tunnel, **tls)
