"""How much of the log's limit is used, counted on the safe side.

A write must be refused here, before NATS has to. NATS leaves its own overhead out of that check,
and then evicts the oldest message to make it fit, which may be an object's newest state.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

from nats.js.api import StreamInfo

TRIM_ABOVE = 0.7
TRIM_DOWN_TO = 0.5

_RESERVE = 0.1
"""Kept for writes that lead to more room, so that a full log can still hear of a deletion."""
_LOOK_EVERY = 0.1


class LogFull(Exception):
    """The objects' newest states leave no room for this write."""


class Room:
    def __init__(self, stream: StreamInfo, look: Callable[[], Awaitable[StreamInfo]]) -> None:
        self._look = look
        self._claimed = self._landed = self._wanted = 0
        """Running totals of this session's writes, and the size of those that wait."""
        self._note(stream, 0)

    @property
    def fullness(self) -> float:
        return (self._others + self._claimed) / self.limit

    @property
    def pressure(self) -> float:
        """How full it would be with the writes that wait."""
        return self.fullness + self._wanted / self.limit

    async def refresh(self) -> StreamInfo:
        landed = self._landed  # What lands during the request may be in its answer, or not.
        stream = await self._look()
        self._note(stream, landed)
        return stream

    async def claim(self, size: int, *, from_reserve: bool, patience: float) -> None:
        """Wait for the history to be trimmed, if need be. Call `landed` when the write ends."""
        ceiling = 1 if from_reserve else 1 - _RESERVE
        if self.fullness + size / self.limit > ceiling:
            await self._wait_for(size, ceiling, time.monotonic() + patience)
        self._claimed += size

    def landed(self, size: int) -> None:
        self._landed += size

    async def _wait_for(self, size: int, ceiling: float, deadline: float) -> None:
        self._wanted += size
        try:
            while True:
                await self.refresh()
                if self.fullness + size / self.limit <= ceiling:
                    return
                if time.monotonic() >= deadline:
                    raise LogFull
                await asyncio.sleep(_LOOK_EVERY)
        finally:
            self._wanted -= size

    def _note(self, stream: StreamInfo, landed: int) -> None:
        self.limit: float = max(stream.config.max_bytes or 0, 0) or float("inf")
        self.first_sequence = stream.state.first_seq
        self._others = stream.state.bytes - landed
