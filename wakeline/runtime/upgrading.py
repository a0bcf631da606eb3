"""Standing by while processes of an earlier format run, since the two cannot work together."""

import asyncio
from collections.abc import Collection

from wakeline._internal.support.health import Health
from wakeline.events import control
from wakeline.events.connection import LogUnavailable
from wakeline.events.session import Session

_PART = "upgrade"
_ASK_EVERY = 0.5


async def wait_for_earlier_processes(
    session: Session, health: Health, parts: Collection[str]
) -> None:
    """Meanwhile it is ready without its `parts`, or a rolling update would never end."""
    awaited = health.problems.keys() & set(parts)
    try:
        while earlier := await _earlier_processes(session):
            for part in awaited:
                health.forget(part)
            health.tolerate(
                _PART, f"no work is done here until these earlier processes have gone: {earlier}"
            )
            await asyncio.sleep(_ASK_EVERY)
    finally:
        for part in awaited:
            health.expect(part)
    health.ok(_PART)


async def _earlier_processes(session: Session) -> str:
    try:
        return ", ".join(await control.earlier_processes(session))
    except LogUnavailable:
        if session.lost.is_set():
            raise
        return ""  # If NATS does not let us ask, the store still keeps the workers apart.
