"""A ReplicaSet keeps so many Pods. It gives up those first that are of least use."""

from wakeline._internal.objects.documents import Json
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.workloads.world import World, is_deleted, is_ready, without_zeros


def sync(world: World, place: Place, replica_set: Json) -> None:
    wanted = replica_set["spec"]["replicas"]
    pods = _live_pods(world, replica_set)
    by_use = sorted(
        pods, key=lambda x: (not is_ready(pods[x]), pods[x]["status"]["phase"] != "Running")
    )
    for surplus in by_use[wanted:]:
        world.storage.delete(surplus)
    for _ in range(wanted - len(pods)):
        world.make_pod(replica_set, world.pod_name(replica_set), {}, {})
    pods = _live_pods(world, replica_set)
    ready = sum(map(is_ready, pods.values()))
    status = without_zeros(
        observedGeneration=replica_set["metadata"]["generation"],
        fullyLabeledReplicas=len(pods),
        readyReplicas=ready,
        availableReplicas=ready,
    )
    world.set_status(place, status | {"replicas": len(pods)})


def _live_pods(world: World, replica_set: Json) -> dict[Place, Json]:
    return {place: pod for place, pod in world.pods_of(replica_set).items() if not is_deleted(pod)}
