"""An empty list of capabilities never equals the stored one, so each sync restarts every Pod."""

from typing import Literal

from kubernetes import client
from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    Resource,
    Status,
    generation_changed,
    testing,
)
from wakeline.kinds import Pod, StatefulSet

REPORT = "https://github.com/zalando/postgres-operator/issues/1377"
SAMPLES = [
    {
        "apiVersion": "db.example.com/v1",
        "kind": "Postgres",
        "metadata": {"name": "orders"},
        "spec": {"instances": 2},
    }
]


class PostgresSpec(Model):
    instances: int = Field(ge=1, le=5)
    version: int = Field(default=13, ge=12, le=18)
    capabilities: list[Literal["SYS_NICE", "IPC_LOCK"]] = Field(default_factory=list)


class PostgresStatus(Status):
    to_restart: list[str] = Field(default_factory=list)


class Postgres(Resource, group="db.example.com", version="v1"):
    spec: PostgresSpec
    status: PostgresStatus


def ready(pod: Pod) -> bool:
    conditions = (pod.status and pod.status.conditions) or []
    return any(each.type == "Ready" and each.status == "True" for each in conditions)


def differs(pod: client.V1PodSpec, wanted: client.V1Container) -> bool:
    found = pod.containers[0]
    return (found.image, found.security_context) != (wanted.image, wanted.security_context)


def make(fixed: bool) -> Controller:
    clusters = Controller(Postgres, owns=[StatefulSet], writes=[Pod])
    clusters.filter_updates(Postgres, generation_changed)

    @clusters.reconcile
    async def reconcile(cluster: Postgres, ctx: Context) -> Poll:
        name, spec, status = cluster.metadata.name, cluster.spec, cluster.status
        added = client.V1Capabilities(add=list(spec.capabilities))
        security = client.V1SecurityContext(
            privileged=False, capabilities=added if spec.capabilities or not fixed else None
        )
        container = client.V1Container(
            name="postgres", image=f"postgres:{spec.version}", security_context=security
        )
        labels = {"postgres": name}
        pods = await ctx.list(Pod, namespace=cluster.metadata.namespace, labels=labels, fresh=True)
        if not status.to_restart:
            status.to_restart = [pod.metadata.uid for pod in pods if differs(pod.spec, container)]
        workload = client.V1StatefulSetSpec(
            replicas=spec.instances,
            service_name=name,
            update_strategy=client.V1StatefulSetUpdateStrategy(type="OnDelete"),
            selector=client.V1LabelSelector(match_labels=labels),
            template=client.V1PodTemplateSpec(
                metadata=client.V1ObjectMeta(labels=labels),
                spec=client.V1PodSpec(containers=[container]),
            ),
        )
        await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=workload))

        old = [pod for pod in pods if pod.metadata.uid in status.to_restart]
        leaving = any(pod.metadata.deletion_timestamp for pod in pods)
        whole = not leaving and len(pods) == spec.instances and all(map(ready, pods))
        broken = [pod for pod in old if not ready(pod)]
        if old and (whole or (broken and not leaving)):
            await ctx.delete((broken or old)[-1])
        # Finish one round before the next, so that an edit in between still reaches every Pod.
        again, status.to_restart = bool(status.to_restart), [pod.metadata.uid for pod in old]
        done = whole and not again
        ctx.set_condition("Ready", done, "Running" if done else "Updating")
        return Poll(after=1800) if done else Poll(after=10, pending=True)

    return clusters


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers, until="1h")
    started = ending.get(Postgres, "orders").metadata.creation_timestamp
    ages = [pod.metadata.creation_timestamp - started for pod in ending.all(Pod)]
    assert len(ages) == 2
    assert max(ages).total_seconds() < 10
