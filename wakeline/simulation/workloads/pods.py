"""The scheduler's and the kubelet's part. A sync may return how soon it is due again."""

import re

from wakeline._internal.objects.documents import Json
from wakeline.simulation.apiserver.builtin_defaults import address, containers
from wakeline.simulation.apiserver.storage import CLAIMS, Place
from wakeline.simulation.workloads import configuration
from wakeline.simulation.workloads.world import World, condition, is_deleted, is_ready

_RUNS_FOR = 3
"""Seconds, for a Pod that is not restarted always."""
_NO_SUCH_IMAGE = re.compile(r"missing($|@)|[^\w./:@\[\]-]")


def sync(world: World, place: Place, pod: Json) -> float | None:
    status = pod["status"]
    if status.get("phase") in ("Succeeded", "Failed"):
        return None
    world.stuck.pop(place, None)
    if obstacle := _obstacle(world, place, pod):
        reason, world.stuck[place] = obstacle
        state = {"waiting": {"reason": reason, "message": world.stuck[place]}}
        _report(world, place, pod, "Pending", state)
    elif world.is_failing(place) and pod["spec"]["restartPolicy"] == "Always":
        _report(world, place, pod, "Running", {"waiting": {"reason": "CrashLoopBackOff"}})
    elif pod["spec"]["restartPolicy"] == "Always" or status.get("phase") != "Running":
        started = status.get("startTime", world.storage.now())
        if not is_ready(pod):  # Its containers start, or start again.
            world.started_with[pod["metadata"]["uid"]] = {
                each: each.entries(world.storage.objects) for each in configuration.sources(pod)
            }
        _report(world, place, pod, "Running", {"running": {"startedAt": started}})
    elif (left := _RUNS_FOR + world.seconds_until(status["startTime"])) > 0:
        return left
    else:
        phase, reason, code = (
            ("Failed", "Error", 1) if world.is_failing(place) else ("Succeeded", "Completed", 0)
        )
        _report(
            world,
            place,
            pod,
            phase,
            {"terminated": {"exitCode": code, "reason": reason, "finishedAt": world.storage.now()}},
        )
    return None


def terminate(world: World, place: Place, pod: Json) -> float | None:
    """It takes the whole of its grace period, as a process does that ignores SIGTERM."""
    world.stuck.pop(place, None)
    if (left := world.seconds_until(pod["metadata"]["deletionTimestamp"])) > 0:
        return left
    world.patch(place, {"metadata": {"deletionGracePeriodSeconds": 0}})
    return None


def claims_of(pod: Json) -> list[str]:
    sources = (each.get("persistentVolumeClaim") for each in pod["spec"].get("volumes", ()))
    return [each["claimName"] for each in sources if each]


def _report(world: World, place: Place, pod: Json, phase: str, state: Json) -> None:
    is_up = "running" in state
    status = {
        "phase": phase,
        "conditions": [condition(each, is_up) for each in ("Ready", "ContainersReady")],
        "containerStatuses": [
            {"name": each["name"], "image": each["image"], "imageID": "", "state": state}
            | {"ready": is_up, "restartCount": 0}
            for each in pod["spec"]["containers"]
        ],
    }
    if phase != "Pending":
        status["startTime"] = pod["status"].get("startTime", world.storage.now())
        status["podIP"] = address("10.244", f"{place.namespace}/{place.name}")
        if "nodeName" not in pod["spec"]:
            world.patch(place, {"spec": {"nodeName": "node-1"}})
    world.set_status(place, status)


def _obstacle(world: World, place: Place, pod: Json) -> tuple[str, str] | None:
    for container in containers(pod["spec"]):
        if _NO_SUCH_IMAGE.search(container["image"]):
            return "ImagePullBackOff", f"the image of {container['name']} cannot be pulled"
    if "startTime" in pod["status"]:
        return None
    for name in claims_of(pod):
        claim = world.storage.objects.get(Place(CLAIMS, place.namespace, name))
        if claim is None or is_deleted(claim) or claim["status"].get("phase") != "Bound":
            return "ContainerCreating", f"the claim {name} is not bound"
    for source in (each for each in configuration.sources(pod) if not each.is_optional):
        if (entries := source.entries(world.storage.objects)) is None:
            return "CreateContainerConfigError", f"there is no {source.name}"
        if source.key is not None and not entries:
            return "CreateContainerConfigError", f"the {source.name} has no key {source.key}"
    return None
