"""Which workload is synced when. Each acts a moment after a change, so states in between show."""

import asyncio
from collections.abc import Callable, Set

from wakeline._internal.objects.documents import Json
from wakeline.events.envelope import Change
from wakeline.simulation.apiserver.storage import CLAIMS, PODS, Place, Storage
from wakeline.simulation.workloads import (
    claims,
    deployments,
    jobs,
    pods,
    replica_sets,
    stateful_sets,
)
from wakeline.simulation.workloads.world import (
    DEPLOYMENTS,
    JOBS,
    REPLICA_SETS,
    STATEFUL_SETS,
    World,
    is_deleted,
    workload_of,
)

Sync = Callable[[World, Place, Json], float | None]
"""It may return the seconds after which it is due again."""

_REACTION = 0.4
_FAR = 100
"""A sync that is further off, as for a deadline, does not keep a run from being at rest."""
_WHILE_ALIVE: dict[str, Sync] = {
    CLAIMS: claims.sync,
    DEPLOYMENTS: deployments.sync,
    JOBS: jobs.sync,
    PODS: pods.sync,
    REPLICA_SETS: replica_sets.sync,
    STATEFUL_SETS: stateful_sets.sync,
}
_WHILE_DELETED: dict[str, Sync] = {CLAIMS: claims.release, PODS: pods.terminate}

RESOURCES = frozenset(_WHILE_ALIVE)


class Workloads:
    def __init__(self, storage: Storage, scripted: Set[Place]) -> None:
        """The scenario itself writes the status of those that are `scripted`."""
        self.world = World(storage)
        self.busy_until = 0.0
        """When the last sync that is planned will run, but for those that are far off."""
        self.far_off: dict[Place, asyncio.TimerHandle] = {}
        self.never_seen: set[Place] = set()
        """Those that the scenario makes fail, and that have not been made so far."""
        self._scripted = scripted
        self._loop = asyncio.get_running_loop()
        self._due: set[Place] = set()
        storage.listeners.append(self._hear)

    def set_failing(self, place: Place, is_failing: bool) -> None:
        (self.world.failing.add if is_failing else self.world.failing.discard)(place)
        objects = self.world.storage.objects
        if is_failing and place not in objects:
            self.never_seen.add(place)
        self._wake(
            place, *(x for x in objects if x.resource == PODS and workload_of(objects[x]) == place)
        )

    def _hear(self, change: Change, place: Place, document: Json, before: Json | None) -> None:
        self.never_seen.discard(place)
        self._wake((workload_of(document) if place.resource == REPLICA_SETS else None) or place)
        if place.resource == PODS:
            self._wake(*filter(None, [workload_of(document)]))
            if change is Change.DELETE:
                self.world.stuck.pop(place, None)
                self._wake(*(Place(CLAIMS, place.namespace, x) for x in pods.claims_of(document)))
        elif place.resource.startswith("v1/"):  # It may be what a Pod waits for.
            for pod in list(self.world.stuck):
                self._wake(pod, *filter(None, [workload_of(self.world.storage.objects[pod])]))

    def _wake(self, *places: Place) -> None:
        for place in places:
            if place.resource in RESOURCES and place not in self._due:
                self._due.add(place)
                self._plan(_REACTION, place)

    def _plan(self, seconds: float, place: Place) -> None:
        timer = self._loop.call_later(seconds, self._sync, place)
        if seconds < _FAR:
            self.busy_until = max(self.busy_until, timer.when())
        else:
            self.far_off[place] = timer

    def _sync(self, place: Place) -> None:
        self._due.discard(place)
        if timer := self.far_off.pop(place, None):
            timer.cancel()
        if (document := self.world.storage.objects.get(place)) is None:
            return
        if is_deleted(document):
            sync = _WHILE_DELETED.get(place.resource)
        else:
            sync = None if place in self._scripted else _WHILE_ALIVE[place.resource]
        if sync and (seconds := sync(self.world, place, document)):
            self._plan(seconds, place)
