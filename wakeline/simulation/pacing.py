"""How long a simulation waits: until it is at rest, and then from one far timer to the next."""

import asyncio
import math
from collections.abc import Iterable

from wakeline.replay.clock import VirtualLoop
from wakeline.simulation.manager import SimulatedManager
from wakeline.simulation.trace import Field
from wakeline.simulation.workloads.control_loop import Workloads

QUIET = 100
"""Longer than the longest backoff, so that nothing which is merely slow counts as at rest."""
BRIEFLY = 10

_NEVER = 2**36
"""A timer for after the year 4000 is not waited for: the calendar ends not long after."""
_ROUNDS = 30
"""A round is a timer that changes something, or a little more than `QUIET` without rest."""
_ROUNDS_OF_A_SCHEDULE = 3
_ROUTINE_FROM = 20
_STRIDES = 500
_EXACTLY = 0.001


class Pacer:
    def __init__(
        self,
        loop: VirtualLoop,
        manager: SimulatedManager,
        workloads: Iterable[Workloads],
        is_scheduled: bool,
    ) -> None:
        """If it is known to have a schedule, fewer of its timers are followed."""
        self._loop = loop
        self._manager = manager
        self._workloads = list(workloads)
        self._rounds = _ROUNDS_OF_A_SCHEDULE if is_scheduled else _ROUNDS
        self.is_scheduled = is_scheduled
        self.on_schedule: set[Field] = set()

    @property
    def last_activity(self) -> float:
        return max(self._manager.trace.last_change, *(x.busy_until for x in self._workloads))

    async def rest(self, patience: float = math.inf) -> bool:
        """Returns whether it came to rest in so many seconds."""
        deadline = self._loop.time() + patience
        while (wait := self.last_activity + QUIET - self._loop.time()) > _EXACTLY:
            if (left := deadline - self._loop.time()) < _EXACTLY:
                return False
            await asyncio.sleep(min(wait, left))
        return True

    async def settle(self) -> None:
        """As a user waits before the next edit: not for a timer that is far off."""
        await self.rest(self._rounds * (QUIET + BRIEFLY))

    async def pass_time(self, until: float = math.inf) -> None:
        """Live through it while things happen. Once all is quiet, jump from timer to timer."""
        trace = self._manager.trace
        for number in range(self._rounds):
            if number == _ROUTINE_FROM:
                trace.changed = {}
            is_at_rest = await self.rest(min(QUIET + BRIEFLY, until - self._loop.time()))
            if until - self._loop.time() < _EXACTLY:
                break
            if is_at_rest and not await self._fire_timers(until):
                break
        else:
            self.is_scheduled = True
            self.on_schedule.update(trace.changed or ())
        trace.changed = None
        if until < math.inf:
            self._loop.jump_to(until - BRIEFLY)
            await asyncio.sleep(until - self._loop.time())

    async def live_until(self, until: float) -> None:
        """Every timer fires on time, but for retries and for polls that find nothing to do.

        Those would come thousands of times a month. While all is at rest, they wait for a stride.
        """
        stride = (until - self._loop.time()) / _STRIDES
        while await self.rest(until - self._loop.time()) and self._loop.time() < until - _EXACTLY:
            now, timers = self._loop.time(), self._timers()
            dues = (due if after >= stride else max(due, now + stride) for due, after in timers)
            self._loop.jump_to(min([until, *(each for each in dues if each > now)]))
            await asyncio.sleep(min(1, until - self._loop.time()))
        self._loop.jump_to(until)  # A timer can be a little early.

    def _timers(self) -> list[tuple[float, float]]:
        """When each is due, and after how long a wait."""
        far_off = (timer for each in self._workloads for timer in each.far_off.values())
        return [*self._manager.timers.values(), *((each.when(), math.inf) for each in far_off)]

    async def _fire_timers(self, until: float) -> bool:
        """Each once, until one changes something. A short one has had its turn by now."""
        before, last = self.last_activity, min(until, _NEVER)
        for due in sorted(due for due, after in self._timers() if after >= QUIET and due < last):
            if due > self._loop.time():
                self._loop.jump_to(due)
                await asyncio.sleep(min(BRIEFLY, until - due))
            elif self._loop.time() - due < 1:  # It has fallen due this very moment.
                await asyncio.sleep(max(0, min(1, until - self._loop.time())))
            if self.last_activity != before:
                return True
        return False
