"""PersistentVolumeClaims, on a storage class that binds at once and can expand."""

from wakeline._internal.objects.documents import Json
from wakeline.simulation.apiserver.builtin_defaults import CLAIM_PROTECTION
from wakeline.simulation.apiserver.storage import PODS, Place
from wakeline.simulation.workloads.pods import claims_of
from wakeline.simulation.workloads.world import World


def sync(world: World, place: Place, claim: Json) -> None:
    if world.is_failing(place):
        return
    spec = claim["spec"]
    if "volumeName" not in spec:
        world.patch(place, {"spec": {"volumeName": f"pvc-{claim['metadata']['uid']}"}})
    status = {"phase": "Bound", "accessModes": spec.get("accessModes", [])}
    world.set_status(place, status | {"capacity": spec.get("resources", {}).get("requests", {})})


def release(world: World, place: Place, claim: Json) -> None:
    """A claim that is being deleted stays for as long as a Pod on a node uses it."""
    is_in_use = any(
        "nodeName" in pod["spec"] and place.name in claims_of(pod)
        for other, pod in world.storage.objects.items()
        if other.resource == PODS and other.namespace == place.namespace
    )
    if not is_in_use:
        others = [x for x in claim["metadata"].get("finalizers", ()) if x != CLAIM_PROTECTION]
        world.patch(place, {"metadata": {"finalizers": others or None}})
