"""Someone deletes or edits a child, and its controller should put that right."""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from typing import Any

from wakeline._internal import children
from wakeline._internal.documents import Json
from wakeline._internal.identity import Key
from wakeline._internal.redaction import in_base64
from wakeline.controller import PAUSED, Controller
from wakeline.errors import ApiError
from wakeline.simulation.apiserver.cluster import MemoryCluster
from wakeline.simulation.apiserver.storage import CLAIMS, PODS, Place
from wakeline.simulation.faults import Schedule
from wakeline.simulation.manager import SimulatedManager
from wakeline.simulation.trace import SECRET
from wakeline.simulation.workloads.world import JOBS, is_deleted

_EDITED = "edited-by-hand"


async def tamper(
    manager: SimulatedManager,
    controllers: Sequence[Controller[Any]],
    schedule: Schedule,
    spared: Set[Place],
) -> bool:
    """Each child is an occasion, unless it is `spared`. Returns whether a fault fell on any."""
    has_struck = False
    for cluster in manager.clusters.values():
        for place, child in list(_children(cluster, controllers, manager)):
            if place in spared:
                continue
            has_secret = SECRET in manager.trace.drawn.values()
            sent = manager.calls.sent.get((cluster.name, place), {})
            patch = _edit_of(sent, is_generated=has_secret)
            what = f"{child['kind']} {place.namespace}/{place.name}".replace(" /", " ")
            kinds = ("delete-child", "edit-child") if patch else ("delete-child",)
            faults = schedule.strike("child", what.__str__, place, kinds)
            has_struck |= bool(faults)
            if "edit-child" in faults and patch:
                with suppress(ApiError):
                    await cluster.patch(*place, patch)
            if "delete-child" in faults:
                cluster.storage.delete(place)
    return has_struck


def _children(
    cluster: MemoryCluster, controllers: Sequence[Controller[Any]], manager: SimulatedManager
) -> Iterator[tuple[Place, Json]]:
    """Those that could be put right: their owner is at work, and nothing is lost with them."""
    objects = cluster.storage.objects
    for controller in controllers:
        owned = {each.__kind__.path for each in controller.owns} - {CLAIMS, JOBS}
        for owner in (objects[x] for x in objects if owned and x.resource == controller.kind.path):
            key = Key.of_object(cluster.name, controller.kind, owner)
            is_paused = owner["metadata"].get("annotations", {}).get(PAUSED, "").lower() == "true"
            if is_paused or is_deleted(owner) or (controller.name, key) in manager.trace.failures:
                continue
            for place in sorted(cluster.storage.dependents(owner["metadata"]["uid"])):
                child = objects[place]
                runs_once = place.resource == PODS and child["spec"]["restartPolicy"] != "Always"
                is_controlled = place.resource in owned and children.controller_of(child)
                if is_controlled and not (runs_once or is_deleted(child)):
                    yield place, child


def _edit_of(sent: Json, *, is_generated: bool) -> Json | None:
    """A patch of one field that the controller has set. Anyone may change a generated secret."""
    match sent:
        case {"immutable": True}:
            return None
        case {"spec": {"replicas": int(count)}}:
            return {"spec": {"replicas": count + 1}}
        case {"kind": "ConfigMap", "data": dict(data)} if data:
            return {"data": {min(data): _EDITED}}
        case {"kind": "Secret", "data": dict(data)} if data and not is_generated:
            return {"data": {min(data): in_base64(_EDITED)}}
        case {"kind": "Service", "spec": {"selector": dict(selector)}} if selector:
            return {"spec": {"selector": {min(selector): _EDITED}}}
        case {"spec": {"template": {"spec": {"containers": [first, *others]}}}}:
            containers = [first | {"image": _EDITED}, *others]
            return {"spec": {"template": {"spec": {"containers": containers}}}}
    return None
