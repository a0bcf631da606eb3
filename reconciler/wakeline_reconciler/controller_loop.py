"""One controller's loop: its sources, its scheduler and its execution, wired together.

    sharding --> sources --> scheduler --> execution

Nothing here knows of a server, so a simulation runs this very loop on a virtual clock.
`live_controller.py` connects it to the log and the API server.
"""

import asyncio
import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline_reconciler.execution.dispatcher import Dispatcher, Run
from wakeline_reconciler.scheduler.scheduler import Scheduler
from wakeline_reconciler.sharding.partition import Partition, Store
from wakeline_reconciler.sources.sources import Sources
from wakeline_store.types import Lease


class ControllerLoop:
    def __init__(
        self,
        controller: Controller[Any],
        run: Run,
        store: Store,
        concurrency: int,
        clock: Callable[[], float] = time.time,
        health: Health | None = None,
    ) -> None:
        """`clock` gives the seconds since 1970, in which rows are timed."""
        loop = asyncio.get_running_loop()
        self.scheduler = Scheduler(concurrency, loop.time)
        self.sources = Sources(controller, self.scheduler, clock, health or Health(quiet=True))
        self._dispatcher = Dispatcher(self.scheduler, self.sources, run)
        self.partitions: dict[Lease, Partition] = {}
        self._store = store
        self._crash: asyncio.Future[None] = loop.create_future()

    async def until_crash(self) -> None:
        """Raise any error of our own. A controller's errors are outcomes, and never come here."""
        await self._crash

    def hold(self, lease: Lease, is_valid: Callable[[], bool]) -> Partition:
        self.partitions[lease] = Partition(lease, is_valid, self._store, self._note_crash)
        return self.partitions[lease]

    def shed(self, surplus: int) -> list[Lease]:
        """Stop work on so many buckets, and return those of their leases that are idle already.

        The choice is made anew each time. A partition with a slow reconcile is passed over for
        another, so that its other keys go on.
        """
        chosen = _to_give_up(self.partitions.values(), surplus)
        for partition in self.partitions.values():
            partition.is_draining = partition in chosen
            if not partition.is_draining:
                self.scheduler.resume(partition)
        return [each.lease for each in chosen if not each.busy]

    def end(self, lease: Lease) -> Partition:
        """No more of the partition starts, and what still runs can have no further effect."""
        partition = self.partitions.pop(lease)
        partition.ended = True
        self.sources.own_kind.forget(partition)
        return partition

    def _note_crash(self, error: BaseException) -> None:
        if not self._crash.done():
            self._crash.set_exception(error)


def _to_give_up(held: Iterable[Partition], surplus: int) -> list[Partition]:
    """If none fits what is left, one that is too large goes. The rest of it is claimed again."""
    chosen: list[Partition] = []
    remaining = list(held)

    def aptness(partition: Partition) -> tuple[float, bool, int]:
        size = len(partition.lease.buckets)
        busy_since = min(partition.busy.values(), default=math.inf)
        return busy_since, size <= surplus, -abs(surplus - size)

    while remaining and surplus > 0:
        chosen.append(best := max(remaining, key=aptness))
        remaining.remove(best)
        surplus -= len(best.lease.buckets)
    return chosen
