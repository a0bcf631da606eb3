"""A Deployment owns its Pods directly. A rolling update starts all of its new Pods at once."""

from wakeline._internal.objects.documents import Json
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.workloads.world import (
    World,
    condition,
    is_deleted,
    is_ready,
    revision_of,
    without_zeros,
)

_REVISION = "pod-template-hash"


def sync(world: World, place: Place, deployment: Json) -> None:
    revision = revision_of(deployment)
    if not deployment["spec"].get("paused"):
        _roll_out(world, deployment, revision)
    new, old = _live_pods(world, deployment, revision)
    wanted = deployment["spec"]["replicas"]
    ready = sum(is_ready(world.storage.objects[each]) for each in (*new, *old))
    progress = condition("Progressing", True, "ReplicaSetUpdated")
    if world.is_failing(place):
        progress = condition("Progressing", False, "ProgressDeadlineExceeded")
    elif ready == len(new) == wanted and not old:
        progress = condition("Progressing", True, "NewReplicaSetAvailable")
    is_available = ready >= wanted - wanted // 4
    reason = f"MinimumReplicas{'Available' if is_available else 'Unavailable'}"
    status = without_zeros(
        observedGeneration=deployment["metadata"]["generation"],
        replicas=len(new) + len(old),
        updatedReplicas=len(new),
        readyReplicas=ready,
        availableReplicas=ready,
        unavailableReplicas=max(0, wanted - ready),
    )
    conditions = [condition("Available", is_available, reason), progress]
    world.set_status(place, status | {"conditions": conditions})


def _roll_out(world: World, deployment: Json, revision: str) -> None:
    wanted, objects = deployment["spec"]["replicas"], world.storage.objects
    new, old = _live_pods(world, deployment, revision)
    is_recreated = deployment["spec"]["strategy"]["type"] == "Recreate"
    missing = max(0, wanted - sum(is_ready(objects[each]) for each in new))
    kept = [] if is_recreated else [each for each in old if is_ready(objects[each])][:missing]
    for pod in [*new[wanted:], *(each for each in old if each not in kept)]:
        world.storage.delete(pod)
    pods = world.pods_of(deployment).values()
    if is_recreated and any(_revision(pod) != revision for pod in pods):
        return
    for _ in range(wanted - len(new)):
        name = world.pod_name(deployment, f"{revision}-")
        world.make_pod(deployment, name, {_REVISION: revision}, {})


def _live_pods(world: World, deployment: Json, revision: str) -> tuple[list[Place], list[Place]]:
    """Those of this revision, and the others."""
    live = {place: pod for place, pod in world.pods_of(deployment).items() if not is_deleted(pod)}
    new = [place for place, pod in live.items() if _revision(pod) == revision]
    return new, [place for place, pod in live.items() if _revision(pod) != revision]


def _revision(pod: Json) -> str | None:
    revision: str | None = pod["metadata"].get("labels", {}).get(_REVISION)
    return revision
