"""While one instance is unwell, the role labels do not follow a promotion."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Rule,
    Status,
    testing,
)
from wakeline.kinds import Pod, Service

REPORT = "https://github.com/cloudnative-pg/cloudnative-pg/pull/2242"
SAMPLES = [
    {
        "apiVersion": "postgresql.example.com/v1",
        "kind": "Cluster",
        "metadata": {"name": "example"},
        "spec": {"instances": 3},
    }
]


class ClusterSpec(Model, rules=[Rule("self.primary < self.instances", "no such instance")]):
    instances: int = Field(ge=1, le=9)
    primary: int = Field(default=0, ge=0)


class Cluster(Resource, group="postgresql.example.com", version="v1"):
    spec: ClusterSpec
    status: Status


def is_ready(pod: Pod) -> bool:
    ready = any(c.type == "Ready" and c.status == "True" for c in pod.status.conditions or [])
    return ready and not pod.metadata.deletion_timestamp


def make(fixed: bool) -> Controller:
    clusters = Controller(Cluster, owns=[Pod, Service])

    async def label_roles(cluster: Cluster, pods: list[Pod], ctx: Context) -> None:
        primary = f"{cluster.metadata.name}-{cluster.spec.primary}"
        # The old primary is demoted first, so that there are never two.
        for pod in sorted(pods, key=lambda pod: pod.metadata.name == primary):
            role = "primary" if pod.metadata.name == primary else "replica"
            if pod.metadata.labels.get("role") != role:
                await ctx.patch(pod, {"metadata": {"labels": {"role": role}}})

    @clusters.reconcile
    async def reconcile(cluster: Cluster, ctx: Context) -> None:
        name, pods = cluster.metadata.name, []
        labels = {"cluster": name}
        spec = {"containers": [{"name": "postgres", "image": "postgres:16"}]}
        for index in range(cluster.spec.instances):
            named = Metadata(name=f"{name}-{index}", labels=labels)
            pods.append(await ctx.ensure(Pod(metadata=named, spec=spec)))
        writable = {"selector": labels | {"role": "primary"}, "ports": [{"port": 5432}]}
        await ctx.ensure(Service(metadata=Metadata(name=f"{name}-rw"), spec=writable))
        await ctx.prune()

        if fixed:
            await label_roles(cluster, pods, ctx)
        if not all(is_ready(pod) for pod in pods):
            ctx.set_condition("Ready", False, "WaitingForInstances")
            return
        if not fixed:
            await label_roles(cluster, pods, ctx)
        ctx.set_condition("Ready", True, "Healthy")

    return clusters


def check(*controllers) -> None:
    promoted = SAMPLES[0] | {"spec": {"instances": 3, "primary": 1}}
    steps = [*SAMPLES, testing.failing(Pod, "example-0"), promoted]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(Pod, "example-1").metadata.labels.get("role") == "primary"
