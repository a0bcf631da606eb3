"""Asking whether a server's TCP port is open."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

_WITHIN = 2


async def takes_connections(addresses: Iterable[str], port: int) -> bool:
    """The addresses must be the host's word. A guest's own could lead the worker anywhere."""
    for address in addresses:
        with suppress(OSError):
            async with asyncio.timeout(_WITHIN):
                _, writer = await asyncio.open_connection(address, port)
            writer.close()
            return True
    return False
