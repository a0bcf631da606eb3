"""The transfers that one worker runs. Each goes on only while a reconcile keeps asking."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from wakeline import PermanentError
from wakeline.drivers.abilities import Progress

T = TypeVar("T")
R = TypeVar("R")

AT_ONCE = 3
"""Extents that one transfer has in memory."""

_TRANSFERS = 2
_WAITS = 1
_FORGOTTEN_AFTER = 60
_threads = ThreadPoolExecutor(_TRANSFERS * AT_ONCE, "backups")
_others = ThreadPoolExecutor(4, "backup-lists")
"""Apart, so that neither a transfer nor a store that hangs holds up anything else."""


@dataclass
class Meter:
    done: int = 0
    total: int | None = None


Work = Callable[[Meter], Coroutine[Any, Any, None]]


@dataclass
class _Transfer:
    task: asyncio.Task[None] | None = None
    meter: Meter = field(default_factory=Meter)
    expiry: asyncio.TimerHandle | None = None
    error: BaseException | None = None
    """The last one. It stands until a later try has got further than `failed_at`."""
    failed_at: int = 0


class Transfers:
    def __init__(self) -> None:
        self._all: dict[str, _Transfer] = {}
        self._turns = asyncio.Semaphore(_TRANSFERS)

    async def advance(self, key: str, work: Work, *, takes_a_turn: bool = True) -> Progress:
        """Begin it, or say how far it is. Without a total, it waits for its turn."""
        transfer = self._all.setdefault(key, _Transfer())
        if transfer.expiry:
            transfer.expiry.cancel()
        transfer.expiry = asyncio.get_running_loop().call_later(_FORGOTTEN_AFTER, self.cancel, key)
        if transfer.task is None:
            transfer.meter = Meter()
            transfer.task = asyncio.create_task(
                self._in_turn(work, transfer.meter) if takes_a_turn else work(transfer.meter)
            )
        task, meter = transfer.task, transfer.meter
        await asyncio.wait([task], timeout=_WAITS)
        if task.cancelled():
            return Progress()
        if task.done():
            transfer.task, transfer.error = None, task.exception()
            transfer.failed_at = max(transfer.failed_at, meter.done)
            if transfer.error is None or isinstance(transfer.error, PermanentError):
                self.cancel(key)
        elif meter.done > transfer.failed_at:
            transfer.error = None
        if transfer.error:
            raise transfer.error.with_traceback(None)
        return Progress(meter.done, meter.total, is_complete=task.done())

    def cancel(self, prefix: str) -> None:
        for key in [each for each in self._all if each.startswith(prefix)]:
            transfer = self._all.pop(key)
            if transfer.expiry:
                transfer.expiry.cancel()
            if transfer.task and not transfer.task.cancel():
                transfer.task.exception()  # Or asyncio would log it.

    async def _in_turn(self, work: Work, meter: Meter) -> None:
        async with self._turns:
            meter.total = 0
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
