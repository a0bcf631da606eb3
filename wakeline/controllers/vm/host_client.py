"""The way to one host. While the host is down, calls fail at once, and so hold no slot."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

from wakeline import PermanentError, describe
from wakeline.drivers.abilities import CopiesDisks, FetchesImages
from wakeline.drivers.protocol import Driver, HostUnreachable

T = TypeVar("T")

FROM_THE_CATALOGUE = "image by URL"
FROM_A_BACKUP = "fromBackup"
"""Needs, beside those of a blueprint."""

logger = logging.getLogger("wakeline")

_PING_EVERY = 2
_PING_WITHIN = 5
_LISTEN_AGAIN_AFTER = 1
_SILENT = "the host gave no answer in time"


def raise_if_cancelled() -> None:
    """A driver may raise anything, even a `CancelledError` that is not meant for us."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError


class HostClient:
    def __init__(self, name: str, driver: Driver) -> None:
        self._name, self._driver = name, driver
        self.features = driver.features
        if isinstance(driver, FetchesImages):
            self.features |= {FROM_THE_CATALOGUE}
        if isinstance(driver, CopiesDisks):
            self.features |= {FROM_A_BACKUP}
        self.problem: str | None = None
        self._asking: set[asyncio.Task[Any]] = set()
        """One that is taken out while it asks has been cancelled by us."""

    @property
    def driver(self) -> Driver:
        if self.problem:
            raise HostUnreachable(self.problem)
        return self._driver

    def has(self, ability: Any) -> bool:
        return isinstance(self._driver, ability)

    def able(self, ability: Callable[..., T], to: str, *, even_if_down: bool = False) -> T:
        """Its driver, as one of the protocols of `abilities`."""
        if not self.has(ability):
            raise PermanentError(f"the driver of its host cannot {to}", reason="Unsupported")
        return cast(T, self._driver if even_if_down else self.driver)

    def is_like(self, other: "HostClient") -> bool:
        return type(self._driver) is type(other._driver)

    async def ask(self, question: Callable[[Driver], Awaitable[T]]) -> T:
        """For what changes nothing, and so can be given up as soon as the host is found down."""
        # As `asyncio.timeout` would, which costs more than most answers.
        task = asyncio.current_task()
        assert task is not None
        self._asking.add(task)
        try:
            return await question(self.driver)
        except asyncio.CancelledError:
            if task in self._asking or task.cancelling() > 1:
                raise
            raise HostUnreachable(self.problem or _SILENT) from None
        except TimeoutError:
            raise HostUnreachable(self.problem or _SILENT) from None
        finally:
            if task in self._asking:
                self._asking.remove(task)
            else:
                task.uncancel()

    async def watch(self, changed: Callable[[str | None], None]) -> None:
        """Reports an owner's UID, or `None` when the host goes or comes back."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._keep_pinging(changed))
            group.create_task(self._keep_listening(changed))

    async def _keep_pinging(self, changed: Callable[[str | None], None]) -> None:
        while True:
            problem = await self.ping()
            if (problem is None) != (self.problem is None):
                logger.warning("host %s: %s", self._name, problem or "answers again")
                self.problem = problem
                while problem and self._asking:
                    self._asking.pop().cancel()
                changed(None)
            await asyncio.sleep(_PING_EVERY)

    async def ping(self) -> str | None:
        """Why the host does not answer, if it does not."""
        try:
            async with asyncio.timeout(_PING_WITHIN):
                await self._driver.ping()
        except TimeoutError:
            return _SILENT
        except BaseException as error:
            raise_if_cancelled()
            return describe(error)
        return None

    async def _keep_listening(self, changed: Callable[[str | None], None]) -> None:
        while True:
            try:
                async for uid in self.driver.changes():
                    changed(uid)
            except BaseException:  # Polling stands behind the stream, and the ping reports.
                raise_if_cancelled()
            await asyncio.sleep(_LISTEN_AGAIN_AFTER)
