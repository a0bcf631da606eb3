"""Standing by while processes of an earlier format run, since the two cannot work together."""

import asyncio
from collections.abc import Collection

from wakeline._internal.support.health import Health
from wakeline.events import control
from wakeline.events.connection import LogUnavailable
from wakeline.events.log import Log

_PART = "upgrade"
_ASK_EVERY = 0.5


async def wait_for_earlier_processes(log: Log, health: Health, parts: Collection[str]) -> None:
    """Meanwhile it is ready without its `parts`, or a rolling update would never end."""
    health.expect(_PART)
    while earlier := await _earlier_processes(log):
        for part in parts:
            health.forget(part)
        health.tolerate(
            _PART, f"no work is done here until these earlier processes have gone: {earlier}"
        )
        await asyncio.sleep(_ASK_EVERY)
    for part in parts:
        health.expect(part)
    health.ok(_PART)


async def _earlier_processes(log: Log) -> str:
    while True:
        session = await log.session()
        try:
            earlier = await control.earlier_processes(session)
        except LogUnavailable:
            earlier = []  # If NATS does not let us ask, the store still keeps the workers apart.
        if not session.lost.is_set():
            return ", ".join(earlier)
