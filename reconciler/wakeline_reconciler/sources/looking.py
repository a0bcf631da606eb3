"""Asking the API server about objects that the log says nothing of, seldom and one at a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import suppress
from typing import TypeVar

from wakeline._internal.support.backoff import Backoff
from wakeline.errors import ApiError

T = TypeVar("T", bound=Hashable)

_SELDOMEST = 120
_BETWEEN_READS = 1
"""For each partition, so that a lost log does not cost a read of every object at once."""


async def keep_looking(
    doubtful: Callable[[], Iterable[T]],
    is_doubtful: Callable[[T], bool],
    look_at: Callable[[T], Awaitable[None]],
    *,
    every: float,
    first_after: float = 0,
) -> None:
    """Each is looked at less often, the longer it stays in doubt."""
    again = Backoff(first=every, cap=_SELDOMEST)
    # How often each was looked at, and when its next look is due.
    looked: dict[T, tuple[int, float]] = {}
    while True:
        await asyncio.sleep(every)
        first_look = 0, time.monotonic() + first_after
        looked = {each: looked.get(each, first_look) for each in doubtful()}
        for each, (looks, due) in list(looked.items()):
            if due <= time.monotonic() and is_doubtful(each):  # The log may have told by now.
                with suppress(ApiError):
                    await look_at(each)
                    looked[each] = looks + 1, time.monotonic() + again.delay(looks + 1)
                await asyncio.sleep(_BETWEEN_READS)
