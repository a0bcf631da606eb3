"""In a burst of requests, handing their answers over several at a time.

Reconciles that take each step together find its code in the CPU's caches, and wake the process less
often. A request that has few others beside it never waits.

With the paused watches of `transport.py`, it saves about 7% of Wakeline's CPU time in
`make bench-vms` (1% to 18%, in three rounds), and 30% of NATS's.
Instruction counts do not show that.
"""

import asyncio

_BURST = 8
"""Requests in flight."""
_LONGEST_WAIT = 0.15


class Batching:
    def __init__(self) -> None:
        self.in_flight = 0
        self._waiting: list[asyncio.Future[None]] = []
        self._timer: asyncio.TimerHandle | None = None

    def wait(self, took: float) -> asyncio.Future[None] | None:
        """For an answer that took so long: until half have theirs, and half as long at most."""
        answered = len(self._waiting) + 1
        if answered >= self.in_flight or answered + self.in_flight < _BURST:
            self._release()
            return None
        loop = asyncio.get_running_loop()
        if self._timer is None:
            self._timer = loop.call_later(min(_LONGEST_WAIT, took / 2), self._release)
        self._waiting.append(loop.create_future())
        return self._waiting[-1]

    def _release(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None
        for waiting in self._waiting:
            if not waiting.done():
                waiting.set_result(None)
        self._waiting.clear()
