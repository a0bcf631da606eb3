"""Calls to a libvirt daemon: each on a thread, with a deadline, and with errors in our terms.

No two calls use one link at a time. With the client of libvirt 9.0, that crashes the process when a
daemon stops answering. The trace is that of CVE-2024-4418.
"""

import asyncio
import threading
from collections import deque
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
_LINKS = 8
_SILENT = "libvirt does not answer: start it, or check the host's uri"


class Connection:
    def __init__(self, uri: str, links: int = _LINKS) -> None:
        self._uri = uri
        self._idle = deque[Any](maxlen=links)
        self._turns = asyncio.Semaphore(links)
        self._opening = threading.Lock()

    def single(self) -> "Connection":
        """With one link, for what must not wait behind other calls, or must stay on its link."""
        return Connection(self._uri, links=1)

    async def call(self, work: Callable[[Any], T]) -> T:
        try:
            async with asyncio.timeout(_DEADLINE), self._turns:
                return await tasks.in_thread(lambda: self._call(work))
        except TimeoutError:
            raise HostUnreachable(_SILENT) from None

    @contextmanager
    def apart(self) -> Iterator[Any]:
        """A link of its own, for a long call on a thread."""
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

        lifecycle = libvirt.VIR_DOMAIN_EVENT_ID_LIFECYCLE
        link, number = await self.single().call(
            lambda link: (link, link.domainEventRegisterAny(None, lifecycle, heard, None))
        )
        try:
            while link.isAlive():
                with suppress(TimeoutError):
                    yield await asyncio.wait_for(names.get(), 2)
        finally:
            threading.Thread(target=_deregister, args=[link, number], daemon=True).start()

    def _call(self, work: Callable[[Any], T]) -> T:
        if (link := self._take_an_idle_link()) is None:
            with self._opening:  # One at a time, since sshd drops logins that come in a crowd.
                link = self._take_an_idle_link() or self._connect()
        try:
            with _translated(link):
                return work(link)
        finally:
            self._idle.append(link)

    def _take_an_idle_link(self) -> Any:
        with suppress(IndexError):
            while not (link := self._idle.pop()).isAlive():
                pass
            return link
        return None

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
