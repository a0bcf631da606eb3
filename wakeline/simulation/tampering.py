"""Someone deletes or edits a child, or evicts a Pod, and the controller should put that right."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from wakeline._internal.objects import builtin
from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.reconciling import children
from wakeline._internal.secrets.secret_forms import in_base64
from wakeline.controller import PAUSED, Controller
from wakeline.errors import ApiError, SetupError
from wakeline.simulation.apiserver.cluster import MemoryCluster
from wakeline.simulation.apiserver.storage import CLAIMS, NAMESPACES, PODS, Place
from wakeline.simulation.faults import Schedule
from wakeline.simulation.manager import SimulatedManager
from wakeline.simulation.readings import plain_entries
from wakeline.simulation.scenario import Step
from wakeline.simulation.workloads.world import JOBS, is_deleted, workload_of

ANNOTATION = "example.com/added-by-hand"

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
        self.annotated: list[tuple[str, Place, str]] = []
        """The cluster, the place and the UID of each."""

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
            if after is None:
                for place in list(self._watched_without_a_controller(cluster)):
                    await self._offer(cluster, place)
                self._offer_pods(cluster)
        return len(self._schedule.suffered) > known

    async def _offer(self, cluster: MemoryCluster, place: Place) -> None:
        sent = self._manager.calls.sent.get((cluster.name, place), {})
        patches = {} if self._has_generated_entry(sent) else _edits_of(sent)
        kind = cluster.resources[place.resource].__kind__.name
        what = f"{kind} {'/'.join(filter(None, place[1:]))}"
        faults = self._schedule.strike("child", lambda: what, place, ("delete-child", *patches))
        for fault in sorted(faults - {"delete-child"}):
            if fault not in patches:
                raise SetupError(f"{fault} has no field to edit in {what}: try another number")
            with suppress(ApiError):
                edited = await cluster.patch(*place, patches[fault])
                if fault == "annotate-child":
                    self.annotated.append((cluster.name, place, edited["metadata"]["uid"]))
        if "delete-child" in faults:
            cluster.storage.delete(place)

    def _offer_pods(self, cluster: MemoryCluster) -> None:
        """A controller that cannot see Pods sees only a count fall and rise."""
        for place, pod in sorted(cluster.storage.objects.items()):
            workload = workload_of(pod) if place.resource == PODS and not is_deleted(pod) else None
            if workload and workload.resource != JOBS:
                what = partial("Pod {}/{}".format, *place[1:])
                if self._schedule.strike("pod", what, workload, ["evict"]):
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
            for kind in (*each.owns, *each.writes)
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

    def _watched_without_a_controller(self, cluster: MemoryCluster) -> Iterator[Place]:
        """What a controller has made and still ensures, of a kind that it has a watch on."""
        trace = self._manager.trace
        watched = {x.resource.__kind__.path for each in self._controllers for x in each.watched}
        alive = (x for key, x in trace.conduct.last.items() if key.cluster == cluster.name)
        ensured = {place for visit in alive for place in visit.ensured}
        for place in sorted(ensured - self._scripted) if not trace.failures else ():
            found = cluster.storage.objects.get(place)
            is_whole = found and not (is_deleted(found) or children.controller_of(found))
            if is_whole and place.resource in watched - {CLAIMS, JOBS, PODS, NAMESPACES}:
                yield place

    def _has_generated_entry(self, sent: Json) -> bool:
        """Such a Secret is the only record of its value, so whoever edits it has the last word."""
        entries = plain_entries(sent) if sent.get("kind") == "Secret" else {}
        return any(map(self._manager.trace.drawn.has_secret_in, entries.values()))


def _edits_of(sent: Json) -> dict[str, Json]:
    """A patch for each kind of fault that is possible."""
    labels = [x for x in sent.get("metadata", {}).get("labels", ()) if not x.startswith("wakeline")]
    patches = {
        "edit-child": _edit_of(sent),
        "relabel-child": labels and {"metadata": {"labels": {max(labels): _EDITED}}},
        "annotate-child": {"metadata": {"annotations": {ANNOTATION: "true"}}},
    }
    return {fault: patch for fault, patch in patches.items() if patch}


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
        case {"spec": dict(spec), "apiVersion": str(api_version)}:
            is_custom = not builtin.is_own_group(api_version.rpartition("/")[0])
            texts = [name for name, value in spec.items() if is_custom and isinstance(value, str)]
            return {"spec": {min(texts): _EDITED}} if texts else None
    return None
