"""One timer for each key, in one heap. The event loop's own would cost five times the memory."""

import heapq
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from wakeline._internal.objects.identity import Key
from wakeline_reconciler.scheduler.retries import Wakeup

_SPARE_ENTRIES = 64


class Timer(NamedTuple):
    due: float
    number: int
    """Timers of one moment fire in the order in which they were set."""
    key: Key
    wakeup: Wakeup


class Timers:
    def __init__(self) -> None:
        self._current: dict[Key, Timer] = {}
        self._heap: list[Timer] = []
        """It also has timers that were replaced or cancelled since."""
        self._numbers = itertools.count()

    @property
    def next_due(self) -> float:
        """No timer fires before this."""
        return self._heap[0].due if self._heap else math.inf

    def of(self, key: Key) -> Timer | None:
        return self._current.get(key)

    def set(self, key: Key, wakeup: Wakeup, now: float) -> None:
        timer = Timer(now + max(0, wakeup.after), next(self._numbers), key, wakeup)
        self._current[key] = timer
        heapq.heappush(self._heap, timer)
        if len(self._heap) > 2 * len(self._current) + _SPARE_ENTRIES:
            self._heap = sorted(self._current.values())

    def cancel(self, key: Key) -> None:
        self._current.pop(key, None)

    def fire(self, now: float) -> Iterator[Timer]:
        while self.next_due <= now:
            timer = heapq.heappop(self._heap)
            if self._current.get(timer.key) is timer:
                del self._current[timer.key]
                yield timer
