"""The transfers that one worker runs. Each goes on only while a reconcile keeps asking."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from wakeline import PermanentError, ReconcileError
from wakeline.drivers.abilities import Progress

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 3
"""Extents that one transfer has in memory."""

_TRANSFERS = 2
_WAITS = 1
_FORGOTTEN_AFTER = 60
_STUCK_AFTER = 300
_FEWEST_TRIES = 3
_threads = ThreadPoolExecutor(_TRANSFERS * AT_ONCE, "backups")
_others = ThreadPoolExecutor(4, "backup-lists")
"""Apart, so that neither a transfer nor a store that hangs holds up anything else."""


@dataclass
class Meter:
    done: int = 0
    total: int | None = None
    is_queued: bool = False


Work = Callable[[Meter], Coroutine[Any, Any, None]]


@dataclass
class _Transfer:
    task: asyncio.Task[None] | None = None
    meter: Meter = field(default_factory=Meter)
    expiry: asyncio.TimerHandle | None = None
    furthest: int = 0
    failures: list[float] = field(default_factory=list)
    """When each try has failed since it last got further."""

    def is_stuck_after_failing(self, now: float) -> bool:
        if self.meter.done > self.furthest:
            self.furthest, self.failures = self.meter.done, []
        self.failures.append(now)
        return len(self.failures) >= _FEWEST_TRIES and now - self.failures[0] >= _STUCK_AFTER


class Transfers:
    def __init__(self) -> None:
        self._all: dict[str, _Transfer] = {}
        self._turns = asyncio.Semaphore(_TRANSFERS)

    async def advance(self, key: str, work: Work, *, takes_a_turn: bool = True) -> Progress:
        """Begin it, or say how far it is. After an error, the next call begins it again."""
        transfer, loop = self._all.setdefault(key, _Transfer()), asyncio.get_running_loop()
        if transfer.expiry:
            transfer.expiry.cancel()
        transfer.expiry = loop.call_later(_FORGOTTEN_AFTER, self.cancel, key)
        if transfer.task is None:
            transfer.meter = Meter(is_queued=takes_a_turn)
            transfer.task = asyncio.create_task(
                self._in_turn(work, transfer.meter) if takes_a_turn else work(transfer.meter)
            )
        task, meter = transfer.task, transfer.meter
        await asyncio.wait([task], timeout=_WAITS)
        if task.cancelled() or not task.done():
            return Progress(meter.done, meter.total, is_queued=meter.is_queued)
        transfer.task, error = None, task.exception()
        if isinstance(error, ReconcileError) and transfer.is_stuck_after_failing(loop.time()):
            error = PermanentError(str(error), reason=error.reason)
        if error is None or isinstance(error, PermanentError):
            self.cancel(key)
        if error:
            raise error
        return Progress(meter.done, meter.total, is_complete=True)

    def cancel(self, prefix: str) -> None:
        for key in [each for each in self._all if each.startswith(prefix)]:
            transfer = self._all.pop(key)
            if transfer.expiry:
                transfer.expiry.cancel()
            if transfer.task and not transfer.task.cancel():
                transfer.task.exception()  # Or asyncio would log it.

    async def _in_turn(self, work: Work, meter: Meter) -> None:
        async with self._turns:
            meter.is_queued = False
            await work(meter)


async def in_a_transfer(function: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_threads, function, *arguments)


async def on_a_thread(function: Callable[..., T], *arguments: Any) -> T:
    return await asyncio.get_running_loop().run_in_executor(_others, function, *arguments)


async def for_each(items: Iterable[T], work: Callable[[T], Coroutine[Any, Any, R]]) -> dict[T, R]:
    """A few at a time. The first error ends them all."""
    left, results = iter(items), dict[T, R]()

    async def take_turns() -> None:
        for item in left:
            results[item] = await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(AT_ONCE):
                group.create_task(take_turns())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return results
