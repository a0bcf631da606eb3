"""Keeping a service's `listen` running, whatever it does."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from wakeline._internal.secrets.redaction import without_credentials
from wakeline._internal.support import tasks
from wakeline._internal.support.backoff import Backoff
from wakeline._internal.support.health import Health
from wakeline.errors import describe
from wakeline.services import Changed

_RESTART = Backoff(first=0.5, cap=30)
_SUBSCRIBED_WITHIN = 1
_STEADY_AFTER = 10


async def keep_listening(
    listen: Callable[[Changed], Any], changed: Changed, part: str, health: Health
) -> None:
    loop, failures = asyncio.get_running_loop(), 0

    def from_any_thread(uid: str | None = None, *, name: str = "", namespace: str = "") -> None:
        tell = partial(changed, name=str(name), namespace=str(namespace))
        loop.call_soon_threadsafe(tell, None if uid is None else str(uid))

    while True:
        listening = asyncio.create_task(_how_it_ends(listen, from_any_thread))
        try:
            if failures:
                await asyncio.wait([listening], timeout=_SUBSCRIBED_WITHIN)
                changed(None)  # Whatever it missed meanwhile.
                await asyncio.wait([listening], timeout=_STEADY_AFTER)
                if not listening.done():
                    failures = 0
                    health.ok(part)
            await asyncio.wait([listening])
        finally:
            await tasks.cancel(listening)
        failures += 1
        ending = "was cancelled" if listening.cancelled() else listening.result()
        health.warn(part, f"it is started again with backoff, since it {ending}")
        await asyncio.sleep(_RESTART.delay(failures))


async def _how_it_ends(listen: Callable[[Changed], Any], changed: Changed) -> str:
    try:
        await listen(changed)
    except asyncio.CancelledError:
        raise
    except BaseException as error:
        return f"raised {without_credentials(describe(error))}"
    return "returned, where it should run for good"
