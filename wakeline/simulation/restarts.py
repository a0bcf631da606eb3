"""The last check of a run: a reconcile may come at any time, and then should change nothing.

The worker is restarted up to three times, which tells three causes of a change apart.

first restart    again, at the same time    again, a minute later    cause
changes          changes                                             a write loop, or a counter
changes          nothing                    changes                  it writes the time
changes          nothing                    nothing                  it had missed something
"""

import asyncio

from wakeline._internal.calls.call_summaries import summarised
from wakeline._internal.calls.recorded_requests import requests_of
from wakeline._internal.objects.identity import TASK
from wakeline.replay.clock import VirtualLoop
from wakeline.simulation.manager import SimulatedManager
from wakeline.simulation.pacing import BRIEFLY, QUIET, Pacer
from wakeline.simulation.trace import Field, Nature

_LATER = 61
_MUCH_LATER = 366 * 86400
_SHOWN = 3


async def check(manager: SimulatedManager, pacer: Pacer) -> tuple[str | None, dict[Field, Nature]]:
    """What is wrong, if anything, and the fields that change harmlessly. The clock is stopped."""

    async def restart() -> dict[Field, Nature]:
        changed = manager.trace.changed = dict[Field, Nature]()
        manager.stop_worker()
        manager.start_worker()
        await asyncio.sleep(BRIEFLY)
        if changed:
            await pacer.rest(3 * QUIET)
        return changed

    known = len(manager.log.records)
    if not (first := await restart()):
        return None, {}
    effects = _effects(manager, since=known)
    second = await restart()
    manager.stopped_at += _LATER
    third = await restart()
    looping = [field for field, nature in second.items() if nature != "counter"]
    if not looping and not all(field.path for field in third):
        looping = list(third)  # The time is in a Pod's template, say, so objects come and go.
    if looping:
        return f"a write loop: once settled, each reconcile still {_did(effects, looping)}", {}
    if missed := [x for x in first if x not in second | third and first[x] != "time"]:
        return (
            f"it misses a change: once settled, a restart of the worker {_did(effects, missed)}. "
            "Own or watch what it reads, or return Poll"
        ), {}
    return None, first


async def check_much_later(manager: SimulatedManager, loop: VirtualLoop) -> str | None:
    """For a run that has ended without any timer, so that nothing should be left to fall due."""
    if any(key.kind == TASK for key in manager.trace.conduct.last):
        return None
    known, changed = len(manager.log.records), dict[Field, Nature]()
    manager.stop_worker()
    loop.jump_to(loop.time() + _MUCH_LATER)
    manager.stopped_at, manager.trace.changed = loop.time(), changed
    manager.start_worker()
    await asyncio.sleep(BRIEFLY)
    if missed := [field for field, nature in changed.items() if nature == "other"]:
        did = _did(_effects(manager, since=known), missed)
        return f"it misses a time: a reconcile a year later {did}. Return Requeue(at=...)"
    return None


def _effects(manager: SimulatedManager, since: int) -> list[str]:
    found = (
        summarised([call], record)[0] + (f" ({call['source']})" if call.get("source") else "")
        for record in manager.log.records[since:]
        for call in requests_of(record)
        if call["effect"]
    )
    return list(dict.fromkeys(found))


def _did(effects: list[str], changed: list[Field]) -> str:
    fields = [" ".join(filter(None, each)) for each in changed]
    return f"calls {', '.join(effects[:_SHOWN])}, and changes {', '.join(fields[:_SHOWN])}"
