"""After a change of configuration, a command is run in Pods that are being restarted, and fails."""

from hashlib import sha256
from typing import Literal

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import ConfigMap, Pod, StatefulSet

REPORT = "https://github.com/rabbitmq/cluster-operator/issues/304"
SAMPLES = [
    {
        "apiVersion": "rabbitmq.example.com/v1",
        "kind": "RabbitmqCluster",
        "metadata": {"name": "hello"},
        "spec": {"replicas": 3},
    }
]


class ClusterSpec(Model):
    replicas: int = Field(default=1, ge=1, le=9)
    additional_config: str = ""
    plugins: list[Literal["management", "prometheus", "shovel"]] = Field(default_factory=list)


class RabbitmqCluster(Resource, group="rabbitmq.example.com", version="v1"):
    spec: ClusterSpec
    status: Status


class Exec:
    async def set_plugins(self, owner: StatefulSet, pod: Pod, plugins: list[str]) -> None: ...


class FakeExec:
    async def set_plugins(self, owner: StatefulSet, pod: Pod, plugins: list[str]) -> None:
        # A Pod of an earlier template is stopped before the command is through.
        if pod.metadata.annotations["config"] != owner.spec.template.metadata.annotations["config"]:
            raise ConnectionError("container not found")

    def inventory(self) -> list[str]:
        return []  # The command changes nothing that outlives its Pod.


def make(fixed: bool) -> Controller:
    outside = {"services": {Exec: Exec()}, "fakes": {Exec: FakeExec}}
    clusters = Controller(RabbitmqCluster, owns=[ConfigMap, StatefulSet], reads=[Pod], **outside)

    @clusters.reconcile
    async def reconcile(cluster: RabbitmqCluster, ctx: Context) -> None:
        name, size = cluster.metadata.name, cluster.spec.replicas
        config, labels = cluster.spec.additional_config, {"rabbitmq": name}
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data={"rabbitmq.conf": config}))
        meta = {"labels": labels, "annotations": {"config": sha256(config.encode()).hexdigest()}}
        pod = {"containers": [{"name": "rabbitmq", "image": "rabbitmq:3"}]}
        pod["volumes"] = [{"name": "config", "configMap": {"name": name}}]
        spec = {"replicas": size, "selector": {"matchLabels": labels}}
        spec["template"] = {"metadata": meta, "spec": pod}
        servers = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))

        is_ready = servers.status.ready_replicas == size
        if fixed:
            is_current = servers.status.observed_generation == servers.metadata.generation
            is_ready = is_ready and is_current and servers.status.updated_replicas == size
        if is_ready:
            for index in range(size):
                if node := await ctx.get(Pod, f"{name}-{index}"):
                    await ctx.service(Exec).set_plugins(servers, node, cluster.spec.plugins)
        ctx.set_condition("Ready", is_ready, "Running" if is_ready else "Starting")

    return clusters


def check(*controllers) -> None:
    edited = SAMPLES[0] | {"spec": {"replicas": 3, "additionalConfig": "heartbeat = 30"}}
    assert "container not found" not in str(testing.simulate([*SAMPLES, edited], *controllers))
