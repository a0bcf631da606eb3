"""`wakeline logs` and `wakeline console`. They go straight to the host, and past the workers."""

import asyncio
import os
import sys
import termios
import tty
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import click

from wakeline._internal.support import tasks
from wakeline.cli.work import guest_output, vm_lookup
from wakeline.cli.work.guest_output import GuestOutput
from wakeline.controllers.vm import identity
from wakeline.drivers import registry
from wakeline.drivers.abilities import HasConsole
from wakeline.drivers.protocol import Server
from wakeline.errors import ApiError, ReconcileError, SetupError
from wakeline.runtime import vm_setup
from wakeline.runtime.options import ClusterOptions, VmOptions

_LEAVE = b"\x1d"
"""Ctrl-], as in telnet and virsh."""
_STDIN = 0


@dataclass(frozen=True)
class Wanted:
    namespace: str | None
    name: str
    cluster: ClusterOptions
    installation: str
    hosts: VmOptions


def logs(wanted: Wanted, *, follow: bool) -> None:
    async def show() -> None:
        driver, server = await _find(wanted)
        await _print(driver.logs(server, follow=follow), GuestOutput(guest_output.as_log))

    _run(show())


def console(wanted: Wanted) -> None:
    async def attach() -> None:
        driver, server = await _find(wanted)
        if server.state not in ("running", "paused"):
            raise SetupError(f"{wanted.name} is not running: `wakeline logs` has what it printed")
        keyboard = _Keyboard()
        printed = driver.attach(server, keyboard.typed())
        await anext(printed, None)
        with _raw_keys():
            click.echo(
                f"Attached to {wanted.name}. Ctrl-] detaches, and leaves it running.", err=True
            )
            await tasks.race(_print(printed, GuestOutput(guest_output.as_console)), keyboard.read())
        ending = "Detached." if keyboard.has_left else "The server has stopped or moved."
        click.echo(f"\n{ending}", err=True)

    _run(attach())


class _Keyboard:
    def __init__(self) -> None:
        self._keys = asyncio.Queue[bytes]()
        self.has_left = False

    async def read(self) -> None:
        """Until the key that leaves."""
        while keys := await tasks.in_thread(lambda: os.read(_STDIN, 4096)):
            before, leave, _ = keys.partition(_LEAVE)
            self._keys.put_nowait(before)
            if leave:
                self.has_left = True
                return
        await asyncio.Future()  # A pipe has ended, and the answer to it is still to come.

    async def typed(self) -> AsyncIterator[bytes]:
        while True:
            yield await self._keys.get()


@contextmanager
def _raw_keys() -> Iterator[None]:
    """Ctrl-C is for the guest. Output is left as it is, since a container ends lines with \\n."""
    if not os.isatty(_STDIN):
        yield
        return
    before = termios.tcgetattr(_STDIN)
    try:
        tty.setraw(_STDIN)
        raw = termios.tcgetattr(_STDIN)
        raw[tty.OFLAG] = before[tty.OFLAG]
        termios.tcsetattr(_STDIN, termios.TCSANOW, raw)
        yield
    finally:
        termios.tcsetattr(_STDIN, termios.TCSAFLUSH, before)


async def _find(wanted: Wanted) -> tuple[HasConsole, Server]:
    async with vm_lookup.one_cluster(wanted.cluster) as cluster:
        vm = await vm_lookup.require(cluster, wanted.namespace, wanted.name)
        cluster_id = await cluster.identity()
    names, host = vm.metadata, vm.status.host
    if host is None or vm.status.server is None:
        raise SetupError(f"{names.name} has no server yet: {vm.status.reason or 'it is new'}")
    if (entry := vm_setup.configuration(wanted.hosts).hosts.get(host)) is None:
        raise SetupError(f"{names.name} is on {host}: pass --hosts with a file that has that host")
    driver = registry.make(entry.driver, entry.options)
    if not isinstance(driver, HasConsole):
        raise SetupError(f"the driver {entry.driver} offers no console and no logs")
    owner = identity.owner(vm, wanted.installation, cluster_id)
    if (server := await driver.find(owner)) is None:
        raise SetupError(
            f"the host {host} has no server of {names.name}: "
            "give --installation, and --hosts or --vm-driver, as the workers have them"
        )
    return driver, server


async def _print(chunks: AsyncIterator[bytes], output: GuestOutput) -> None:
    async for chunk in chunks:
        sys.stdout.buffer.write(output.feed(chunk).encode())
        sys.stdout.buffer.flush()


def _run(work: Coroutine[Any, Any, None]) -> None:
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(work)
    except ApiError:
        raise
    except ReconcileError as error:
        raise SetupError(f"on the VM's host: {error}") from None
