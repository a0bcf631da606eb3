"""A Job runs Pods until enough have succeeded. It fails with the first Pod that fails."""

from collections import Counter

from wakeline._internal.objects.documents import Json
from wakeline.simulation.apiserver.storage import Place
from wakeline.simulation.workloads.world import (
    World,
    condition,
    is_deleted,
    is_ready,
    without_zeros,
)


def sync(world: World, place: Place, job: Json) -> None:
    spec, before = job["spec"], job["status"]
    if any(each["type"] in ("Complete", "Failed") for each in before.get("conditions", ())):
        return
    pods = [pod for pod in world.pods_of(job).values() if not is_deleted(pod)]
    phases = Counter(pod["status"]["phase"] for pod in pods)
    active = phases["Pending"] + phases["Running"]
    left = spec.get("completions", spec["parallelism"] or 1) - phases["Succeeded"]
    status: Json = {"startTime": before.get("startTime", world.storage.now())}
    if phases["Failed"]:
        status["conditions"] = [condition("Failed", True, "BackoffLimitExceeded")]
    elif left <= 0:
        status["conditions"] = [condition("Complete", True, "CompletionsReached")]
        status["completionTime"] = world.storage.now()
    elif spec["suspend"]:
        for pod in world.pods_of(job):
            world.storage.delete(pod)
        status, active = {"conditions": [condition("Suspended", True, "JobSuspended")]}, 0
    else:
        while active < min(left, spec["parallelism"]):
            world.make_pod(job, world.pod_name(job), {}, {})
            active += 1
    counts = without_zeros(active=active, succeeded=phases["Succeeded"], failed=phases["Failed"])
    world.set_status(place, status | counts | {"ready": sum(map(is_ready, pods))})
