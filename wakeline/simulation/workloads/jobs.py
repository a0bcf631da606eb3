"""A Job runs Pods until enough have succeeded, or too many have failed."""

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

_FIRST_BACKOFF = 10
_LONGEST_BACKOFF = 600


def sync(world: World, place: Place, job: Json) -> float | None:
    spec, before = job["spec"], job["status"]
    conditions = {each["type"]: each for each in before.get("conditions", ())}
    if end := conditions.get("Complete") or conditions.get("Failed"):
        return _expire(world, place, spec, since=end["lastTransitionTime"])
    pods = {x: pod for x, pod in world.pods_of(job).items() if not is_deleted(pod)}
    phases = Counter(pod["status"]["phase"] for pod in pods.values())
    running = [x for x, pod in pods.items() if pod["status"]["phase"] in ("Pending", "Running")]
    # Without `completions`, the first success ends it.
    left = spec.get("completions", spec["parallelism"] or 1) - phases["Succeeded"]
    left = 0 if phases["Succeeded"] and "completions" not in spec else left
    status: Json = {"startTime": before.get("startTime", world.storage.now())}
    allowed, wait = min(max(0, left), spec["parallelism"]), None
    if phases["Failed"] > spec["backoffLimit"]:
        allowed, ends = (
            0,
            {"FailureTarget": "BackoffLimitExceeded", "Failed": "BackoffLimitExceeded"},
        )
        phases["Failed"] += len(running)
    elif left <= 0:
        allowed = len(running)
        ends = (
            {}
            if running
            else dict.fromkeys(("SuccessCriteriaMet", "Complete"), "CompletionsReached")
        )
        status |= {} if running else {"completionTime": world.storage.now()}
    elif spec["suspend"]:
        allowed, ends, status = 0, {"Suspended": "JobSuspended"}, {}
    else:
        ends, wait = {}, _backoff(world, list(pods.values()))
    if "Suspended" in conditions and not spec["suspend"]:
        conditions["Suspended"] = condition("Suspended", False, "JobResumed")
    conditions |= {name: condition(name, True, reason) for name, reason in ends.items()}
    for surplus in running[allowed:]:
        world.storage.delete(surplus)
    active = min(allowed, len(running))
    for _ in range(0 if wait else allowed - active):
        world.make_pod(job, world.pod_name(job), {}, {})
        active += 1
    status |= without_zeros(active=active, succeeded=phases["Succeeded"], failed=phases["Failed"])
    status |= {"conditions": [dict(each) for each in conditions.values()]} if conditions else {}
    world.set_status(place, status | {"ready": sum(is_ready(pods[x]) for x in running[:allowed])})
    return wait


def _backoff(world: World, pods: list[Json]) -> float | None:
    """What is left of the wait after the last failure."""
    failed = [each["status"] for each in pods if each["status"]["phase"] == "Failed"]
    states = (x["state"] for each in failed for x in each.get("containerStatuses", ()))
    ends = [each["terminated"].get("finishedAt") for each in states if "terminated" in each]
    if not any(ends):
        return None
    wait = min(_LONGEST_BACKOFF, _FIRST_BACKOFF * 2 ** (len(failed) - 1))
    return max(0.0, wait + world.seconds_until(max(filter(None, ends)))) or None


def _expire(world: World, place: Place, spec: Json, since: str) -> float | None:
    if (lifetime := spec.get("ttlSecondsAfterFinished")) is None:
        return None
    if (left := float(lifetime + world.seconds_until(since))) > 0:
        return left
    world.storage.delete(place)
    return None
