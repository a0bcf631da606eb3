"""Only the reconcile that changes the StatefulSet starts a roll, so a crash leaves old Pods."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Pod, StatefulSet

REPORT = "https://github.com/redpanda-data/redpanda/issues/6884"
CLUSTER = {
    "apiVersion": "redpanda.vectorized.io/v1alpha1",
    "kind": "Cluster",
    "metadata": {"name": "panda"},
    "spec": {"replicas": 3, "memoryGi": 2},
}
SAMPLES = [CLUSTER]


class ClusterSpec(Model):
    replicas: int = Field(default=1, ge=1, le=5)
    memory_gi: int = Field(default=2, ge=1, le=64)


class Cluster(Resource, group="redpanda.vectorized.io", version="v1alpha1"):
    spec: ClusterSpec
    status: Status


def memory(pod) -> str | None:
    resources = pod.spec.containers[0].resources
    return ((resources and resources.limits) or {}).get("memory")


def is_ready(obj) -> bool:
    conditions = obj.status.conditions or []
    return any(each.type == "Ready" and each.status == "True" for each in conditions)


def make(fixed: bool) -> Controller:
    clusters = Controller(Cluster, owns=[StatefulSet], writes=[Pod])
    clusters.watches(Pod, lambda pod: [pod.metadata.labels["redpanda"]], selector="redpanda")

    @clusters.reconcile
    async def reconcile(cluster: Cluster, ctx: Context) -> None:
        name, wanted = cluster.metadata.name, f"{cluster.spec.memory_gi}Gi"
        labels, resources = {"redpanda": name}, {"limits": {"memory": wanted}}
        broker = {"name": "redpanda", "image": "redpanda:v22.2.6", "resources": resources}
        spec = {
            "replicas": cluster.spec.replicas,
            "serviceName": name,
            "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [broker]}},
        }
        before = await ctx.get(StatefulSet, name)
        await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        changed = before is not None and memory(before.spec.template) != wanted
        pods = await ctx.list(Pod, namespace=cluster.metadata.namespace, labels=labels)
        rolls = fixed or changed or ctx.state.get("rolling")
        old = [pod for pod in pods if rolls and memory(pod) != wanted]
        if not fixed:
            ctx.state["rolling"] = bool(old)
        up = [pod for pod in pods if is_ready(pod) and not pod.metadata.deletion_timestamp]
        healthy = len(up) == len(pods) == cluster.spec.replicas
        for pod in old[:1] if healthy else [each for each in old if not is_ready(each)]:
            if not pod.metadata.deletion_timestamp:
                await ctx.delete(pod)
        ready = healthy and not old
        ctx.set_condition("Ready", ready, "Running" if ready else "Progressing")

    return clusters


def check(*controllers) -> None:
    steps = [CLUSTER, CLUSTER | {"spec": {"replicas": 3, "memoryGi": 4}}]
    for effect in range(3, 7):
        ending = testing.simulate(steps, *controllers, faults=f"crash-after:{effect}")
        assert {memory(pod) for pod in ending.all(Pod)} == {"4Gi"}
