"""The same seeded changes go to the simulated workloads and to kube-controller-manager.

After each change, both must come to rest with the same counts, conditions, Pods and claims. There
is no kubelet: the test reports each Pod's state by its image. For a longer search, set
DIFFERENTIAL_SEEDS.
"""

import asyncio
import os
import random
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.servers import ControlPlane
from tests.support.waiting import PATIENCE
from wakeline import ApiError
from wakeline._internal.objects.documents import changes
from wakeline.kinds import Deployment, Job, StatefulSet
from wakeline.localstack.servers import ControllerManager
from wakeline.replay.clock import VirtualLoop
from wakeline.simulation.apiserver.cluster import MemoryCluster
from wakeline.simulation.apiserver.storage import CLAIMS, PODS, Place
from wakeline.simulation.workloads.control_loop import Workloads
from wakeline.simulation.workloads.world import REPLICA_SETS

SEEDS = int(os.environ.get("DIFFERENTIAL_SEEDS", "1"))
SEQUENCES = 3
STEPS = 7
CONTROLLERS = (
    "deployment replicaset statefulset job garbagecollector pvc-protection ttl-after-finished"
)
STEADY_POLLS = 6
BROKEN = "app:missing"
COUNTS = (
    *("replicas", "readyReplicas", "updatedReplicas", "availableReplicas", "unavailableReplicas"),
    *("currentReplicas", "active", "succeeded", "failed", "ready"),
)


def template(image, **spec):
    containers = [{"name": "main", "image": image}]
    return {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": containers, **spec}}


def of_a_deployment(chance):
    """A first spec, and the patches of it that may follow."""
    rolling = [{"maxSurge": 0, "maxUnavailable": 1}, {"maxSurge": 2, "maxUnavailable": "50%"}]
    strategies = [{}, {}, {"type": "Recreate"}, *({"rollingUpdate": each} for each in rolling)]
    spec = {"replicas": chance.choice([1, 3, 4]), "strategy": chance.choice(strategies)}
    spec |= {"selector": {"matchLabels": {"app": "a"}}, "template": template("app:1")}
    spec["revisionHistoryLimit"] = chance.choice([1, 10])
    return spec, [{"paused": True}, {"paused": False}, {"paused": False}, *sizes_and_images()]


def of_a_stateful_set(chance):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = {"replicas": chance.choice([1, 3]), "serviceName": "a", "template": template("app:1")}
    spec["selector"] = {"matchLabels": {"app": "a"}}
    spec["podManagementPolicy"] = chance.choice(["OrderedReady", "OrderedReady", "Parallel"])
    spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
    policies = [{"whenScaled": "Delete"}, {"whenDeleted": "Delete"}, {"whenDeleted": "Retain"}]
    strategies = [{"type": "RollingUpdate", "rollingUpdate": {"partition": n}} for n in (0, 2)]
    strategies.append({"type": "OnDelete", "rollingUpdate": None})
    patches = [{"persistentVolumeClaimRetentionPolicy": each} for each in policies]
    return spec, [*patches, *({"updateStrategy": each} for each in strategies), *sizes_and_images()]


def of_a_job(chance):
    image = chance.choice(["app:1", "app:1", "app:fails", BROKEN])
    spec = {"template": template(image, restartPolicy="Never"), "suspend": chance.random() < 0.3}
    spec |= chance.choice([{}, {"completions": 3}, {"completions": 3, "parallelism": 2}])
    if image == "app:fails":  # Several that fail at once would be counted in any order.
        spec |= {"backoffLimit": 0, "parallelism": 1}
    patches = [{"suspend": True}, {"suspend": False}, {"suspend": False}]
    return spec, [*patches, {"ttlSecondsAfterFinished": 0}]


def sizes_and_images():
    sizes = [{"replicas": each} for each in (0, 1, 2, 5)]
    return sizes + [{"template": template(x)} for x in ("app:1", "app:2", "app:3", BROKEN, BROKEN)]


KINDS = {Deployment: of_a_deployment, StatefulSet: of_a_stateful_set, Job: of_a_job}


def sequence(kind, chance):
    spec, patches = KINDS[kind](chance)
    evictions = ["evict"] * (kind is not Job)
    steps = chance.choices([*patches, *evictions], k=3 if kind is Job else STEPS)
    return [spec, *steps, "delete"]


async def take(cluster, kind, namespace, number, step):
    """The status of the API server's refusal, if it refuses."""
    path = kind.__kind__.path
    try:
        if number == 0:
            await cluster.create(path, namespace, {"metadata": {"name": "a"}, "spec": step})
        elif isinstance(step, dict):
            await cluster.patch(path, namespace, "a", {"spec": step})
        else:
            path = PODS if step == "evict" else path
            found = await cluster.list_objects(path, namespace, "")
            found.sort(key=lambda each: (image_of(each), each["metadata"]["name"]))
            for names in (each["metadata"] for each in found[:1]):
                await cluster.delete(path, namespace, names["name"], names["uid"])
    except ApiError as error:
        return error.status
    return None


def image_of(document):
    spec = document["spec"].get("template", document)["spec"]
    return spec["containers"][0]["image"]


def briefly(step):
    if not isinstance(step, dict):
        return step
    shown = {k: v for k, v in step.items() if k not in ("selector", "volumeClaimTemplates")}
    return shown | ({"template": image_of({"spec": step})} if "template" in step else {})


async def state(cluster, kind, namespace):
    async def listed(path):
        return await cluster.list_objects(path, namespace, "")

    def owners(document):
        return [each["kind"] for each in document["metadata"].get("ownerReferences", ())]

    def pod(each):
        name = each["metadata"]["name"] if kind is StatefulSet else ""
        return name, image_of(each), each["status"]["phase"], owners(each)

    def reason(condition):
        """A race in the real controller decides which of three a stuck rollout has."""
        is_rolling = condition["reason"] in ("NewReplicaSetCreated", "FoundNewReplicaSet")
        return "ReplicaSetUpdated" if is_rolling else condition["reason"]

    def workload(each):
        status, names = each["status"], each["metadata"]
        conditions = status.get("conditions", ())
        return {
            **{name: status.get(name, 0) for name in COUNTS},
            "conditions": sorted((x["type"], x["status"], reason(x)) for x in conditions),
            "is observed": status.get("observedGeneration") == names["generation"],
            "is rolled out": status.get("currentRevision") == status.get("updateRevision"),
            "annotations": names.get("annotations"),
        }

    return {
        "workload": [*map(workload, await listed(kind.__kind__.path))],
        "sets": sorted((image_of(x), x["spec"]["replicas"]) for x in await listed(REPLICA_SETS)),
        "pods": sorted(map(pod, await listed(PODS))),
        "claims": [(x["metadata"]["name"], owners(x)) for x in await listed(CLAIMS)],
    }


def simulated(kind, steps):
    """The answer to each step, and the state after it."""

    async def run():
        loop = asyncio.get_running_loop()
        cluster = MemoryCluster("default", {kind.__kind__.path: kind}, loop.time)
        cluster.add_namespace("a")
        workloads, found = Workloads(cluster.storage, scripted=set()), []
        workloads.world.has_administrator = False
        if image_of({"spec": steps[0]}) == "app:fails":
            workloads.set_failing(Place(kind.__kind__.path, "a", "a"), True)
        for number, step in enumerate(steps):
            answer = await take(cluster, kind, "a", number, step)
            while loop.time() <= workloads.busy_until:
                await asyncio.sleep(1)
            found.append((answer, await state(cluster, kind, "a")))
            for timer in workloads.far_off.values():  # No deadline passes in the real cluster.
                timer.cancel()
        return found

    with asyncio.Runner(loop_factory=lambda: VirtualLoop(time.time())) as runner:
        return runner.run(run())


async def report_pods(cluster, namespace):
    """As a kubelet would. A Pod whose image is missing stays as it is."""
    for pod in await cluster.list_objects(PODS, namespace, ""):
        if pod["status"]["phase"] != "Pending" or image_of(pod) == BROKEN:
            continue
        # Pods are available once they have been ready for some time, if only for none.
        since = (datetime.now(UTC) - timedelta(seconds=5)).strftime("%Y-%m-%dT%H:%M:%SZ")
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": since}
        status = {"phase": "Running", "conditions": [ready]}
        if pod["spec"]["restartPolicy"] == "Never":
            status = {"phase": "Failed" if image_of(pod) == "app:fails" else "Succeeded"}
        with suppress(ApiError):  # It may be gone already.
            await cluster.patch_status(PODS, namespace, pod["metadata"]["name"], {"status": status})


async def compare(cluster, kind, steps):
    """What differs at the first step where anything does."""
    namespace = f"t{secrets.token_hex(4)}"
    await cluster.create("v1/namespaces", "", {"metadata": {"name": namespace}})
    for number, (answer, expected) in enumerate(await asyncio.to_thread(simulated, kind, steps)):
        story = f"{kind.__name__}, after {[*map(briefly, steps[: number + 1])]}"
        if (real := await take(cluster, kind, namespace, number, steps[number])) != answer:
            return f"{story}: the answer is {real}, and simulated {answer}"
        deadline, steady = time.monotonic() + PATIENCE, 0
        while steady < STEADY_POLLS:
            await report_pods(cluster, namespace)
            found = await state(cluster, kind, namespace)
            steady = steady + 1 if found == expected else 0
            if found != expected and time.monotonic() > deadline:
                return f"{story}: real and simulated differ in {list(changes(found, expected))}"
            await asyncio.sleep(0.1)
    return None


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_both_come_to_rest_alike(own, tmp_path, seed):
    plane = own(lambda: ControlPlane(tmp_path / "plane"))
    own(lambda: ControllerManager(tmp_path / "manager", plane.api, CONTROLLERS.split()))
    chance = random.Random(seed)
    sequences = [(kind, sequence(kind, chance)) for kind in KINDS for _ in range(SEQUENCES)]
    async with plane.connect() as cluster:
        found = await asyncio.gather(*(compare(cluster, *each) for each in sequences))
    assert not any(found), "\n\n".join(filter(None, found))
