"""Calls to a libvirt daemon: each on a thread, with a deadline, and with errors in our terms."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import libvirt

from wakeline import ReconcileError
from wakeline._internal.support import tasks
from wakeline.drivers.protocol import HostUnreachable

T = TypeVar("T")

_DEADLINE = 45
_SILENT = "libvirt does not answer: start it, or check the host's uri"


class Connection:
    def __init__(self, uri: str) -> None:
        self._uri = uri
        self._link: Any = None
        self._opening = threading.Lock()

    async def call(self, work: Callable[[Any], T]) -> T:
        try:
            async with asyncio.timeout(_DEADLINE):
                return await tasks.in_thread(lambda: self._call(work))
        except TimeoutError:
            raise HostUnreachable(_SILENT) from None

    @contextmanager
    def apart(self) -> Iterator[Any]:
        """A link of its own, for a long call on a thread. The daemon limits each link's calls."""
        link = self._connect()
        try:
            with _translated(link):
                yield link
        finally:
            with suppress(libvirt.libvirtError):
                link.close()

    async def stopped_domains(self) -> AsyncIterator[str]:
        """Their names, until the connection ends."""
        loop, names = asyncio.get_running_loop(), asyncio.Queue[str]()

        def heard(link: Any, domain: Any, event: int, detail: int, _: Any) -> None:
            if event not in (libvirt.VIR_DOMAIN_EVENT_DEFINED, libvirt.VIR_DOMAIN_EVENT_STARTED):
                loop.call_soon_threadsafe(names.put_nowait, domain.name())

        link = await self.call(lambda link: link)
        lifecycle = libvirt.VIR_DOMAIN_EVENT_ID_LIFECYCLE
        number = await self.call(
            lambda _: link.domainEventRegisterAny(None, lifecycle, heard, None)
        )
        try:
            while link.isAlive():
                with suppress(TimeoutError):
                    yield await asyncio.wait_for(names.get(), 2)
        finally:
            threading.Thread(target=_deregister, args=[link, number], daemon=True).start()

    def _call(self, work: Callable[[Any], T]) -> T:
        with self._opening:
            if self._link is None or not self._link.isAlive():
                self._link = self._connect()
            link = self._link
        with _translated(link):
            return work(link)

    def _connect(self) -> Any:
        _run_event_loop()
        try:
            link = libvirt.open(self._uri)
        except libvirt.libvirtError:
            raise HostUnreachable(_SILENT) from None  # Its words can quote the URI.
        with suppress(libvirt.libvirtError):  # A local driver has no use for it.
            link.setKeepAlive(2, 5)
        return link


@contextmanager
def _translated(link: Any) -> Iterator[None]:
    try:
        yield
    except libvirt.libvirtError as error:
        if not link.isAlive():
            raise HostUnreachable(_SILENT) from None
        raise ReconcileError(str(error), reason="LibvirtError") from None


def unless(code: int, work: Callable[[], T]) -> T | None:
    """`None` if libvirt answers with this error."""
    try:
        return work()
    except libvirt.libvirtError as error:
        if error.get_error_code() != code:
            raise
        return None


def _deregister(link: Any, number: int) -> None:
    with suppress(libvirt.libvirtError):
        link.domainEventDeregisterAny(number)


@cache
def _run_event_loop() -> None:
    """One for the process. Events and keep-alives need it."""

    def run() -> None:
        while True:
            libvirt.virEventRunDefaultImpl()

    libvirt.registerErrorHandler(lambda *_: None, None)  # It would also print each error.
    libvirt.virEventRegisterDefaultImpl()
    threading.Thread(target=run, daemon=True).start()
