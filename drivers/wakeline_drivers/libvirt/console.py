"""A guest's serial port: its log, and the port itself."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import libvirt

from wakeline import ReconcileError
from wakeline._internal.support import tasks
from wakeline.drivers.protocol import Server
from wakeline_drivers.libvirt import definitions
from wakeline_drivers.libvirt.connection import Connection
from wakeline_drivers.libvirt.definitions import Machine
from wakeline_drivers.libvirt.host import Host

_WOULD_BLOCK = -2
_CHUNK = 2**20
_LOOK_AT_THE_LOG_EVERY = 0.5
_LOOK_AT_THE_PORT_EVERY = 0.02


async def logs(
    connection: Connection, machine: Machine, server: Server, *, follow: bool
) -> AsyncIterator[bytes]:
    name, offset = server.owner.server_name + definitions.SERIAL_LOG, 0

    def read_on(link: Any) -> tuple[bool, int, bytes]:
        host = Host(link, machine)
        is_running = bool((domain := host.domain(server)) and domain.isActive())
        if host.log_pool.find(name) is None:
            host.log_pool.refresh()
        # A guest that an earlier release has started writes beside its disk.
        pool = host.log_pool if host.log_pool.find(name) else host.pool
        length = pool.length(name) or 0
        start = offset if offset <= length else 0  # The log daemon has begun a new file.
        return is_running, start, b"".join(pool.read(name, start, min(length, start + _CHUNK)))

    while True:
        is_running, start, chunk = await connection.call(read_on)
        offset = start + len(chunk)
        if chunk:
            yield chunk
        if len(chunk) < _CHUNK:
            if not (follow and is_running):
                return
            await asyncio.sleep(_LOOK_AT_THE_LOG_EVERY)


async def attach(
    connection: Connection, machine: Machine, server: Server, typed: AsyncIterator[bytes]
) -> AsyncIterator[bytes]:
    stream = await connection.call(lambda link: _open(Host(link, machine), server))
    typing = asyncio.create_task(_send(connection, stream, typed))
    try:
        yield b""
        while chunk := _receive(stream):
            if isinstance(chunk, bytes):
                yield chunk
            else:
                await asyncio.sleep(_LOOK_AT_THE_PORT_EVERY)
    finally:
        await tasks.cancel(typing)
        with suppress(ReconcileError):
            await connection.call(lambda _: stream.abort())


def _open(host: Host, server: Server) -> Any:
    stream = host.link.newStream(libvirt.VIR_STREAM_NONBLOCK)
    try:
        host.require(server).openConsole(None, stream, libvirt.VIR_DOMAIN_CONSOLE_SAFE)
    except libvirt.libvirtError as error:
        if "not using a PTY" in str(error):
            message = "an earlier release started it, with no console: change spec.restartedAt"
        elif "Active console session" in str(error):
            message = "someone else is attached to its console: `wakeline logs -f` shows it too"
        else:
            raise
        raise ReconcileError(message, reason="NoConsole") from None
    return stream


def _receive(stream: Any) -> bytes | int:
    """It never blocks. Nothing means that the guest has stopped, moved, or is out of reach."""
    try:
        received: bytes | int = stream.recv(_CHUNK)
    except libvirt.libvirtError:
        return b""
    return received


async def _send(connection: Connection, stream: Any, typed: AsyncIterator[bytes]) -> None:
    async for keys in typed:
        while keys:
            sent = await connection.call(lambda _: stream.send(keys))  # noqa: B023
            if sent == _WOULD_BLOCK:
                await asyncio.sleep(_LOOK_AT_THE_PORT_EVERY)
            else:
                keys = keys[sent:]
