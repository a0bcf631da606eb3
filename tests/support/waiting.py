"""Waiting on conditions. The limits are there to end a hang, and say nothing of speed."""

import asyncio
import inspect
import time

PATIENCE = 60
_BRIEFEST_PAUSE = 0.05
_LONGEST_PAUSE = 1


def until(condition, within=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + within
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        now = time.monotonic()
        assert now < deadline, f"never true: {inspect.getsource(condition).strip()}"
        # A costly condition is asked less often, or it would take the CPU from what it waits for.
        time.sleep(min(_LONGEST_PAUSE, _BRIEFEST_PAUSE + 2 * (now - asked)))


async def eventually(condition, within=PATIENCE):
    async with asyncio.timeout(within):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.02)
