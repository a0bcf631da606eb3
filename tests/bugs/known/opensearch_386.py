"""Removed node pools are looked for in a namespace named like the cluster, so they keep running."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, ListMap, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/opensearch-project/opensearch-k8s-operator/issues/386"
SAMPLES = [
    {
        "apiVersion": "opensearch.example.com/v1",
        "kind": "SearchCluster",
        "metadata": {"name": "logs"},
        "spec": {"nodePools": [{"component": "nodes", "replicas": 3}]},
    }
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")


class NodePool(Model):
    component: str = Field(pattern=r"^[a-z][a-z0-9]{0,10}$")
    replicas: int = Field(default=1, ge=1, le=9)


class ClusterSpec(Model):
    node_pools: Annotated[list[NodePool], ListMap("component")] = Field(min_length=1, max_length=5)


class SearchCluster(Resource, group="opensearch.example.com", version="v1", rules=[NAME]):
    spec: ClusterSpec
    status: Status


def workload(labels: dict[str, str], replicas: int, container: dict) -> dict:
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def is_up(servers: StatefulSet) -> bool:
    status = servers.status
    counts = status.replicas, status.ready_replicas, status.updated_replicas
    is_current = status.observed_generation == servers.metadata.generation
    return is_current and all((each or 0) == servers.spec.replicas for each in counts)


def make(fixed: bool) -> Controller:
    controller = Controller(SearchCluster, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(cluster: SearchCluster, ctx: Context) -> None:
        pools, container = {}, {"name": "opensearch", "image": "opensearch:2.11"}
        for pool in cluster.spec.node_pools:
            name = f"{cluster.metadata.name}-{pool.component}"
            spec = workload({"node-pool": name}, pool.replicas, container)
            pools[name] = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        ready = all(is_up(each) for each in pools.values())
        if ready:  # Until then, a removed pool may hold the only copy of a shard.
            where = cluster.metadata.namespace if fixed else cluster.metadata.name
            for each in await ctx.list(StatefulSet, namespace=where):
                if each.is_owned_by(cluster) and each.metadata.name not in pools:
                    await ctx.delete(each)
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    pools = [*SAMPLES[0]["spec"]["nodePools"], {"component": "data", "replicas": 2}]
    ending = testing.simulate([SAMPLES[0] | {"spec": {"nodePools": pools}}, *SAMPLES], *controllers)
    assert [each.metadata.name for each in ending.all(StatefulSet)] == ["logs-nodes"]
