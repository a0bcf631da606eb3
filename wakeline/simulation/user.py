"""The scenario's author at work: each step, as kubectl would send it."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from wakeline._internal.objects.documents import Json, patched
from wakeline.controller import Controller
from wakeline.errors import ReconcileError
from wakeline.simulation.apiserver.admission import Checks
from wakeline.simulation.apiserver.builtin_defaults import CLAIM_PROTECTION
from wakeline.simulation.apiserver.cluster import MemoryCluster
from wakeline.simulation.apiserver.storage import NAMESPACES, Place
from wakeline.simulation.manager import SimulatedManager
from wakeline.simulation.scenario import Step
from wakeline.simulation.workloads.control_loop import Workloads
from wakeline.simulation.workloads.world import is_deleted

_IN_EVERY_CLUSTER = ("default", "kube-node-lease", "kube-public", "kube-system")
_PATIENCE = 600


class User:
    def __init__(
        self,
        manager: SimulatedManager,
        workloads: Mapping[str, Workloads],
        controllers: Sequence[Controller[Any]],
    ) -> None:
        self._manager = manager
        self._workloads = workloads
        self._not_ours = {CLAIM_PROTECTION, *(each.finalizer for each in controllers)}
        """Finalizers that a manifest neither lists nor removes."""
        self.refusals: list[str] = []
        self.never_seen: list[Place] = []
        """What a step was to delete."""
        self._has_existed: set[tuple[str, Place]] = set()
        self.implied: set[tuple[str, Place]] = set()
        """The namespaces that no manifest has made."""
        for cluster in manager.clusters.values():
            cluster.storage.listeners.append(partial(self._note_change, cluster.name))
            for name in _IN_EVERY_CLUSTER:
                self.imply_namespace(cluster, name)

    async def take(self, step: Step) -> None:
        if step.action in ("fail", "recover"):
            self._workloads[step.cluster].set_failing(step.place, step.action == "fail")
            return
        cluster = self._manager.clusters[step.cluster]
        self.implied.discard((step.cluster, step.place))
        kind, trace = cluster.resources[step.place.resource].__kind__, self._manager.trace
        trace.redactor.hide(step.body, trace.sensitive.of(kind))  # A refusal may quote it.
        if not await self._has_waited(cluster, step) and step.action == "create":
            self.refusals.append(f"it cannot be deleted: {kind.name} {step.place.name} stays")
            return
        is_unknown = (step.cluster, step.place) not in self._has_existed
        if step.action == "delete" and is_unknown and not step.is_recorded:
            self.never_seen.append(step.place)
        try:
            with self._manager.log.written_by("user"):
                await self._send(cluster, step)
        except ReconcileError as error:
            self.refusals.append(f"a step is refused: {error}")

    def _note_change(self, cluster: str, change: object, place: Place, *states: object) -> None:
        self._has_existed.add((cluster, place))

    async def _has_waited(self, cluster: MemoryCluster, step: Step) -> bool:
        """For a deletion to end, or for the controller to make the child that the step changes."""
        for _ in range(_PATIENCE):
            found = cluster.storage.objects.get(step.place)
            if not (found and is_deleted(found)) if step.action == "create" else found:
                return True
            self._manager.catch_up()
            await asyncio.sleep(1)
        return False

    async def _send(self, cluster: MemoryCluster, step: Step) -> None:
        checks = Checks.NONE if step.is_recorded else Checks.USUAL
        found = cluster.storage.objects.get(step.place)
        if step.action == "delete" and found and not step.is_recorded:
            await cluster.delete(*step.place, found["metadata"]["uid"])
        elif step.action == "delete":
            cluster.storage.delete(step.place)
        elif found:
            await cluster.patch(*step.place, self._sparing_finalizers(step.body, found), checks)
        elif step.action == "create":
            self.imply_namespace(cluster, step.place.namespace)
            cluster.first_generations[step.place] = step.generation
            body = patched(step.body, {"metadata": {"name": step.place.name}})
            await cluster.create(step.place.resource, step.place.namespace, body, checks=checks)
        status = step.body.get("status", {})
        if (status or status is None) and step.place in cluster.storage.objects:
            await cluster.patch_status(*step.place, {"status": status}, checks)

    def _sparing_finalizers(self, patch: Json, found: Json) -> Json:
        if "finalizers" not in (metadata := patch.get("metadata", {})):
            return patch
        kept = [each for each in found["metadata"].get("finalizers", ()) if each in self._not_ours]
        listed = dict.fromkeys([*metadata["finalizers"], *kept])
        return patch | {"metadata": metadata | {"finalizers": list(listed)}}

    def imply_namespace(self, cluster: MemoryCluster, name: str) -> None:
        place = Place(NAMESPACES, "", name)
        if name and place not in cluster.storage.objects:
            self.implied.add((cluster.name, place))
            self._has_existed.add((cluster.name, place))
            with self._manager.log.written_by("nobody"):
                cluster.add_namespace(name)
