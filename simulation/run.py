"""One run of a scenario on a virtual clock, until it settles."""

import asyncio
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from wakeline._internal.documents import Json, patched
from wakeline._internal.identity import DEFAULT_CLUSTER
from wakeline._internal.operations import hook
from wakeline._internal.pending_changes import decode
from wakeline.controller import Controller
from wakeline.errors import ApiError
from wakeline.replay import timeline
from wakeline.replay.clock import VirtualLoop
from wakeline.resource import Resource
from wakeline.simulation.faults import Fault, Schedule
from wakeline.simulation.manager import SimulatedManager
from wakeline.simulation.scenario import Step

R = TypeVar("R", bound=Resource)
S = TypeVar("S")

_QUIET = 100
"""Longer than the longest backoff, so that nothing which is merely slow counts as settled."""
_NEVER = 2**36
"""A timer for after the year 4000 is not waited for: the calendar ends not long after."""
_MAX_WINDOWS = 30
_BRIEFLY = 1
_AFTER_A_CHANGE = 10


@dataclass(frozen=True)
class Ending:
    """How a simulation ended."""

    objects: dict[tuple[str, str, str, str], Json]
    """By cluster, kind's path, namespace and name."""
    inventory: list[str]
    """What the fake services hold."""
    fakes: dict[type, object]
    records: list[Json]
    problems: list[str]
    schedule: Schedule

    def get(
        self,
        kind: type[R],
        name: str,
        *,
        namespace: str = "default",
        cluster: str = DEFAULT_CLUSTER,
    ) -> R | None:
        home = namespace if kind.__kind__.namespaced else ""
        document = self.objects.get((cluster, kind.__kind__.path, home, name))
        return decode(kind, document) if document else None

    def all(self, kind: type[R]) -> list[R]:
        path = kind.__kind__.path
        return [decode(kind, each) for place, each in self.objects.items() if place[1] == path]

    def __str__(self) -> str:
        return "\n".join(timeline.story(self.records, named=True))


def simulate(
    steps: Sequence[Step], controllers: Sequence[Controller[Any]], faults: tuple[Fault, ...] = ()
) -> Ending:
    async def run() -> Ending:
        return await _Simulation(loop, steps, controllers, Schedule(faults)).run()

    loop = VirtualLoop(steps[0].time)
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(run())


class _Simulation:
    def __init__(
        self,
        loop: VirtualLoop,
        steps: Sequence[Step],
        controllers: Sequence[Controller[Any]],
        schedule: Schedule,
    ) -> None:
        self._loop, self._steps, self._schedule = loop, steps, schedule
        self._manager = SimulatedManager(
            controllers, sorted({step.cluster for step in steps}), schedule
        )
        self._finalizers = {each.finalizer for each in controllers}
        self._problems: list[str] = []

    async def run(self) -> Ending:
        manager, delay = self._manager, 0.0
        manager.start_worker()
        for step in self._steps:
            await self._pass_time(until=step.time + delay)
            await manager.bring_back_stale(final=False)
            if self._schedule.strike("step", f"the {step.action} of {'/'.join(step.place[1:])}"):
                manager.lose_store()
            manager.reconciles.clear()
            await self._take(step)
            manager.catch_up()
            delay = max(delay, self._loop.time() - step.time)
        await self._finish()
        manager.stop_worker()
        objects = {
            (name, *place): document
            for name, cluster in manager.clusters.items()
            for place, document in sorted(cluster.objects.items())
        }
        inventory = self._inventory()
        if not objects:
            self._problems += (f"every object is gone, but this is left: {x}" for x in inventory)
        problems = list(dict.fromkeys(self._problems))
        return Ending(objects, inventory, manager.fakes, manager.records, problems, self._schedule)

    async def _finish(self) -> None:
        manager = self._manager
        await asyncio.sleep(_AFTER_A_CHANGE)
        await manager.bring_back_stale(final=True)
        await self._pass_time(until=math.inf)
        self._schedule.is_over = True
        manager.catch_up()
        await self._pass_time(until=math.inf)
        # A reconcile may run at any time. Skipping its echo hides a loop that a restart shows.
        settled, known = self._state(), len(manager.records)
        manager.luck += 1  # A password that each reconcile draws anew must show as a change.
        manager.stop_worker()
        manager.start_worker()
        await asyncio.sleep(_AFTER_A_CHANGE)
        if manager.runaway:
            self._problems.append(f"it never settles: {manager.runaway} is reconciled without end")
        elif self._state() != settled and not self._problems:
            calls = (c for record in manager.records[known:] for c in record.get("calls", ()))
            effects = ", ".join(dict.fromkeys(c["call"] for c in calls if c["effect"]))
            self._problems.append(f"a write loop: once settled, a reconcile still calls {effects}")

    async def _take(self, step: Step) -> None:
        cluster, body = self._manager.clusters[step.cluster], step.body
        if (step.place in cluster.objects) == (step.action == "create"):
            # The controller was quicker when this was recorded. The user would have waited.
            self._manager.catch_up()
            for _ in range(_QUIET):
                await asyncio.sleep(_BRIEFLY)
                self._manager.catch_up()
                if (step.place in cluster.objects) != (step.action == "create"):
                    break
        found = cluster.objects.get(step.place)
        if step.action == "create" and not found:
            await cluster.create(
                *step.place[:2], patched(body, {"metadata": {"name": step.place[2]}})
            )
        elif step.action == "create":
            self._problems.append(f"{'/'.join(step.place[1:])} cannot be deleted")
            return
        elif found and step.action == "delete":
            await cluster.delete(*step.place, found["metadata"]["uid"])
        elif found:
            await self._patch(step, found)
        if "status" in body and step.place in cluster.objects:
            await cluster.patch_status(*step.place, {"status": body["status"]})

    async def _patch(self, step: Step, found: Json) -> None:
        patch = step.body
        if "finalizers" in (metadata := patch.get("metadata", {})):
            ours = [f for f in found["metadata"].get("finalizers", ()) if f in self._finalizers]
            patch = patch | {"metadata": metadata | {"finalizers": metadata["finalizers"] + ours}}
        try:
            await self._manager.clusters[step.cluster].patch(*step.place, patch)
        except ApiError as error:
            self._problems.append(f"the change of {'/'.join(step.place[1:])} is refused: {error}")

    async def _pass_time(self, until: float) -> None:
        """Live through it while things happen. Once all is quiet, jump from timer to timer."""
        fruitless: set[str] = set()
        busy_windows = 0
        while (left := until - self._loop.time()) > _QUIET:
            before = self._state()
            await asyncio.sleep(_QUIET)
            if self._state() != before:
                fruitless.clear()
                if (busy_windows := busy_windows + 1) < _MAX_WINDOWS + len(self._steps):
                    continue
                self._problems.append("it never settles: something changes again and again")
                return
            rows = (row for each in self._manager.rows.values() for row in each.values())
            timers = [
                (r.due, r.uid)
                for r in rows
                if r.due and r.due < _NEVER and not r.error and r.uid not in fruitless
            ]
            due, uid = min(timers, default=(math.inf, ""))
            if due == until == math.inf:
                return
            fruitless.add(uid)
            self._manager.reconciles.clear()
            self._loop.jump_to(min(due, until))
        await asyncio.sleep(left)

    def _state(self) -> tuple[list[int], list[str]]:
        return [each.version for each in self._manager.clusters.values()], self._inventory()

    def _inventory(self) -> list[str]:
        listing: Iterable[Iterable[object]] = (
            (hook(fake, "inventory") or list)() for fake in self._manager.fakes.values()
        )
        return sorted(str(item) for items in listing for item in items)
