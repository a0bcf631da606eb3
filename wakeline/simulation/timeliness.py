"""Whether work was done in time: before its object said Ready, and without a distant timer."""

from collections.abc import Callable
from typing import NamedTuple

from wakeline._internal.objects.documents import Json, field_of
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children
from wakeline.events.envelope import Change
from wakeline.simulation import conduct, readings
from wakeline.simulation.apiserver.cluster import MemoryCluster
from wakeline.simulation.apiserver.storage import PODS, Place
from wakeline.simulation.workloads.world import DEPLOYMENTS, STATEFUL_SETS, is_deleted

DISTANT = 300
"""Seconds."""

_SOON = 30
"""A timer that is further off is for new work, such as a renewal."""
_IDLE = 90
_OF_A_ROLLOUT = ("updatedReplicas", "updateRevision")


class Premature(NamedTuple):
    key: Key
    how: str
    unless_it_reads: tuple[str, ...] = ()
    """If not empty, Ready may simply not be about rollouts, unless the code reads one of these."""


class Timeliness:
    def __init__(self, idle_for: Callable[[], float]) -> None:
        self._idle_for = idle_for
        self._claims: dict[Key, str] = {}
        """Who has said Ready, with nothing new since. Each with a workload that it ran ahead of."""
        self._undisturbed: set[Key] = set()
        """Nobody else has changed anything since their reconciles began."""
        self._after_a_pause: set[Key] = set()
        self.premature: list[Premature] = []
        self.late: dict[str, float] = {}
        """The kinds and services that a distant timer has changed, and how distant it was."""

    def begin(self, key: Key, waited: float | None) -> None:
        self._undisturbed.add(key)
        self._after_a_pause.discard(key)
        if waited and waited > _SOON:
            self._claims.pop(key, None)
        if waited and waited >= DISTANT and self._idle_for() >= _IDLE:
            self._after_a_pause.add(key)

    def note_fault(self) -> None:
        """What a reconcile writes about its own failure repairs nothing."""
        self._after_a_pause.clear()

    def note_outside_change(self) -> None:
        self._claims.clear()
        self._undisturbed.clear()

    def note_write(
        self, cluster: MemoryCluster, change: Change, place: Place, now: Json, before: Json | None
    ) -> None:
        """By a controller."""
        key = Key.of_object(cluster.name, cluster.resources[place.resource].__kind__, now)
        if key == conduct.current.get().key and before:
            self._note_own_status(cluster, key, now, before)
        elif change is Change.DELETE or is_deleted(now):
            # Tidying up may follow at leisure. A Pod's deletion is a restart.
            is_restart = place.resource == PODS and now["status"].get("phase") == "Running"
            self.note_work(key.kind, f"deletes Pod {key}" if is_restart else "")
        else:
            self.note_work(key.kind, f"{'changes' if before else 'creates'} {key.kind} {key}")

    def note_progress(self, cluster: MemoryCluster, document: Json) -> None:
        """Kubernetes has changed something. That is news for all but the object that it is of."""
        if not self._claims:
            return
        by_uid = {each["metadata"]["uid"]: each for each in cluster.storage.objects.values()}
        owners = {(document["kind"], document["metadata"]["name"])}
        while (owner := children.controller_of(document)) and owner["uid"] in by_uid:
            owners.add((owner["kind"], owner["name"]))
            document = by_uid.pop(owner["uid"])
        self._claims = {k: v for k, v in self._claims.items() if (k.kind, k.name) in owners}

    def note_work(self, subject: str, what: str) -> None:
        visit = conduct.current.get()
        self._note_change(visit, subject)
        if what and visit.key in self._claims:
            self.premature.append(Premature(visit.key, f"then it {what}"))

    def _note_change(self, visit: conduct.Visit, subject: str) -> None:
        if visit.key in self._after_a_pause:
            self.late[subject] = visit.waited or 0
        self._claims = {key: each for key, each in self._claims.items() if key == visit.key}
        self._undisturbed &= {visit.key}

    def _note_own_status(self, cluster: MemoryCluster, key: Key, now: Json, before: Json) -> None:
        visit = conduct.current.get()
        if readings.without_times(str(now.get("status"))) != readings.without_times(
            str(before.get("status"))
        ):
            self._note_change(visit, key.kind)
        if readings.is_ready_now(now):
            if not readings.is_ready_now(before) and key in self._undisturbed:
                self._claims[key] = _unobserved_workload(cluster, now)
        elif (ahead_of := self._claims.pop(key, None)) is not None:
            if visit.waited is not None:  # Its time may simply be up.
                self.premature = [each for each in self.premature if each.key != key]
            elif not (is_deleted(now) or readings.has_failed(now)):
                why = f"{ahead_of} had not seen its new spec yet, and " if ahead_of else ""
                fields = (*_OF_A_ROLLOUT, *["observedGeneration"] * bool(why))
                self.premature.append(Premature(key, f"{why}then it takes that back", fields))


def _unobserved_workload(cluster: MemoryCluster, owner: Json) -> str:
    for place in cluster.storage.dependents(owner["metadata"]["uid"]):
        child = cluster.storage.objects[place]
        observed = field_of(child, "status", "observedGeneration")
        is_workload = place.resource in (DEPLOYMENTS, STATEFUL_SETS)
        if is_workload and observed and observed != child["metadata"]["generation"]:
            return f"{child['kind']} {place.name}"
    return ""
