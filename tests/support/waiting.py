"""Waiting on conditions. The limits are there to end a hang, and say nothing of speed."""

import asyncio
import inspect
import time

PATIENCE = 60


def until(condition, within=PATIENCE):
    """The condition's first true value."""
    deadline = time.monotonic() + within
    while not (value := condition()):
        assert time.monotonic() < deadline, f"never true: {inspect.getsource(condition).strip()}"
        time.sleep(0.05)
    return value


async def eventually(condition, within=PATIENCE):
    async with asyncio.timeout(within):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await asyncio.sleep(0.02)
