"""Opening the controllers' services on a worker, keeping them open, and closing them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from typing import Any

from wakeline._internal.calls import providers
from wakeline._internal.calls.operations import Operation
from wakeline._internal.secrets.redaction import without_credentials
from wakeline._internal.support import tasks
from wakeline._internal.support.backoff import Backoff
from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline.errors import ReconcileError, describe
from wakeline.worker_context import WorkerContext

logger = logging.getLogger("wakeline")

_REOPEN = Backoff(first=0.5, cap=30)
_SLOW_AFTER = 5
_OPENS_WITHIN = 60
_CLOSES_WITHIN = 5


class Opened:
    """A service that a function opens."""

    def __init__(self, service: type, opener: object, worker: WorkerContext, health: Health):
        self._service, self._opener = service, opener
        self._worker, self._health = worker, health
        self._part = f"opening {service.__name__}"
        self.provider: object = None
        self.is_open = asyncio.Event()
        health.expect(self._part)

    async def keep_open(self, closing: asyncio.Event) -> None:
        """One task enters and leaves it, as libraries with task groups require."""
        failures = 0
        while not closing.is_set():
            try:
                await self._hold(closing)
                why = "it ended by itself"
            except BaseException as error:
                tasks.raise_if_cancelled()
                why = _explained(error)
                if closing.is_set():
                    logger.warning("could not close %s: %s", self._service.__name__, why)
            if not closing.is_set():
                failures += 1
                self._health.fail(self._part, f"it is tried again, after {why}")
                await tasks.wait(closing, _REOPEN.delay(failures))

    async def _hold(self, closing: asyncio.Event) -> None:
        slow = asyncio.get_running_loop().call_later(_SLOW_AFTER, self._note_slowness)
        try:
            async with (
                asyncio.timeout(_OPENS_WITHIN) as limit,
                providers.opening(self._opener, self._worker) as provider,
            ):
                limit.reschedule(None)
                slow.cancel()
                providers.require_methods(self._service, provider)
                self.provider = provider
                self.is_open.set()
                self._health.ok(self._part)
                await closing.wait()
        finally:
            slow.cancel()
            self.is_open.clear()

    def _note_slowness(self) -> None:
        if not self._health.trouble(self._part):
            self._health.fail(self._part, f"it has not opened in {_SLOW_AFTER} s")


class ControllersServices:
    def __init__(self, given: dict[type, object]) -> None:
        """Each is an instance, or else `Opened`."""
        self._given = given
        self._opened = [each for each in given.values() if isinstance(each, Opened)]

    @property
    def are_open(self) -> bool:
        return all(each.is_open.is_set() for each in self._opened)

    async def until_open(self) -> None:
        for each in self._opened:
            await each.is_open.wait()

    def instances(self) -> dict[type, object]:
        return {
            service: each.provider if isinstance(each, Opened) else each
            for service, each in self._given.items()
        }

    def provide(self, operation: Operation) -> Callable[..., Any]:
        if not self._opened:
            return providers.find(self._given, operation)
        if not self.are_open:
            raise ReconcileError("a service has closed: see `wakeline status`", reason="NotOpen")
        return providers.find(self.instances(), operation)


class OpenServices:
    """Controllers that give a service the same function share what that opens."""

    def __init__(
        self, controllers: Iterable[Controller[Any]], worker: WorkerContext, health: Health
    ) -> None:
        given = dict.fromkeys(
            (service, each)
            for controller in controllers
            for service, each in controller.services.items()
            if providers.is_opener(each)
        )
        self._opened = {pair: Opened(*pair, worker, health) for pair in given}

    def of(self, controller: Controller[Any]) -> ControllersServices:
        return ControllersServices(
            {
                service: self._opened[service, each] if providers.is_opener(each) else each
                for service, each in controller.services.items()
            }
        )

    @asynccontextmanager
    async def held(self) -> AsyncIterator[None]:
        """They are left without an exception, so that the code after a plain `yield` runs."""
        closing = asyncio.Event()
        holding = {x: asyncio.create_task(x.keep_open(closing)) for x in self._opened.values()}
        try:
            yield
        finally:
            to_close = [task for each, task in holding.items() if each.is_open.is_set()]
            closing.set()
            try:
                if to_close:
                    await asyncio.wait(to_close, timeout=_CLOSES_WITHIN)
            finally:
                await tasks.cancel(*holding.values())


def _explained(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return " ".join(without_credentials(describe(error)).split())
