"""Someone deletes or edits a child, and its controller should put that right."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children
from wakeline._internal.secrets.secret_forms import in_base64
from wakeline.controller import PAUSED, Controller
from wakeline.errors import ApiError, SetupError
from wakeline.simulation.apiserver.cluster import MemoryCluster
from wakeline.simulation.apiserver.storage import CLAIMS, PODS, Place
from wakeline.simulation.faults import Schedule
from wakeline.simulation.manager import SimulatedManager
from wakeline.simulation.readings import plain_entries
from wakeline.simulation.scenario import Step
from wakeline.simulation.workloads.world import JOBS, is_deleted

_EDITED = "edited-by-hand"


class Tampering:
    def __init__(
        self,
        manager: SimulatedManager,
        controllers: Sequence[Controller[Any]],
        schedule: Schedule,
        steps: Sequence[Step],
    ) -> None:
        self._manager = manager
        self._controllers = controllers
        self._schedule = schedule
        self._scripted = {step.place for step in steps}
        """No controller could bring back what the scenario has written to these."""

    async def tamper(self, after: Step | None) -> bool:
        """Each child of the step's object is an occasion, or at the end each child of any.

        Returns whether a fault has struck.
        """
        known = len(self._schedule.suffered)
        for cluster in self._manager.clusters.values():
            if after and after.cluster != cluster.name:
                continue
            owners = [after.place] if after else list(cluster.storage.objects)
            for place in [each for owner in owners for each in self._children(cluster, owner)]:
                await self._offer(cluster, place)
        return len(self._schedule.suffered) > known

    async def _offer(self, cluster: MemoryCluster, place: Place) -> None:
        sent = self._manager.calls.sent.get((cluster.name, place), {})
        patch = None if self._has_generated_entry(sent) else _edit_of(sent)
        kind = cluster.resources[place.resource].__kind__.name
        what = f"{kind} {'/'.join(filter(None, place[1:]))}"
        kinds = ("delete-child", "edit-child") if patch else ("delete-child",)
        faults = self._schedule.strike("child", lambda: what, place, kinds)
        if "edit-child" in faults:
            if patch is None:
                raise SetupError(f"edit-child has no field to edit in {what}: try another number")
            with suppress(ApiError):
                await cluster.patch(*place, patch)
        if "delete-child" in faults:
            cluster.storage.delete(place)

    def _children(self, cluster: MemoryCluster, at: Place) -> Iterator[Place]:
        """Those that could be put right: their owner is at work, and nothing is lost with them."""
        objects = cluster.storage.objects
        if (owner := objects.get(at)) is None or is_deleted(owner):
            return
        if owner["metadata"].get("annotations", {}).get(PAUSED, "").lower() == "true":
            return
        owned = {
            kind.__kind__.path
            for each in self._controllers
            if each.kind.path == at.resource
            if (each.name, Key.of_object(cluster.name, each.kind, owner))
            not in self._manager.trace.failures
            for kind in each.owns
        }
        for place in sorted(cluster.storage.dependents(owner["metadata"]["uid"])):
            child = objects[place]
            if place.resource not in owned or place in self._scripted or is_deleted(child):
                continue
            runs_once = place.resource == PODS and child["spec"]["restartPolicy"] != "Always"
            if children.controller_of(child) and not (
                runs_once or place.resource in (CLAIMS, JOBS)
            ):
                yield place

    def _has_generated_entry(self, sent: Json) -> bool:
        """Such a Secret is the only record of its value, so whoever edits it has the last word."""
        entries = plain_entries(sent) if sent.get("kind") == "Secret" else {}
        return any(map(self._manager.trace.drawn.has_secret_in, entries.values()))


def _edit_of(sent: Json) -> Json | None:
    """A patch of one field that the controller has set."""
    match sent:
        case {"immutable": True}:
            return None
        case {"spec": {"replicas": int(count)}}:
            return {"spec": {"replicas": count + 1}}
        case {"kind": "ConfigMap", "data": dict(data)} if data:
            return {"data": {min(data): _EDITED}}
        case {"kind": "Secret", "data": dict(data)} if data:
            return {"data": {min(data): in_base64(_EDITED)}}
        case {"kind": "Service", "spec": {"selector": dict(selector)}} if selector:
            return {"spec": {"selector": {min(selector): _EDITED}}}
        case {"spec": {"template": {"spec": {"containers": [first, *others]}}}}:
            containers = [first | {"image": _EDITED}, *others]
            return {"spec": {"template": {"spec": {"containers": containers}}}}
    return None
