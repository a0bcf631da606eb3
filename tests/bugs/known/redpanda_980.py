"""An error from writing a child is only logged, so the reconcile is never tried again."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    generation_changed,
    testing,
)
from wakeline.kinds import Service, StatefulSet

REPORT = "https://github.com/redpanda-data/redpanda/pull/980"
SAMPLES = [
    {
        "apiVersion": "redpanda.vectorized.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": "panda"},
        "spec": {"replicas": 1},
    }
]


class ClusterSpec(Model):
    replicas: int = Field(default=1, ge=0, le=5)
    kafka_port: int = Field(default=9092, ge=1, le=65535)


class ClusterStatus(Status):
    replicas: int = 0


class Cluster(Resource, group="redpanda.vectorized.io", version="v1alpha1"):
    spec: ClusterSpec
    status: ClusterStatus


def children(cluster: Cluster) -> list[Resource]:
    name, port = cluster.metadata.name, cluster.spec.kafka_port
    labels, args = {"redpanda": name}, [f"--kafka-addr=0.0.0.0:{port}"]
    pod = {"containers": [{"name": "redpanda", "image": "redpanda:v21.3.6", "args": args}]}
    service = {"clusterIP": "None", "selector": labels, "ports": [{"name": "kafka", "port": port}]}
    brokers = {
        "replicas": cluster.spec.replicas,
        "serviceName": name,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    return [
        Service(metadata=Metadata(name=name), spec=service),
        StatefulSet(metadata=Metadata(name=name), spec=brokers),
    ]


def make(fixed: bool) -> Controller:
    clusters = Controller(Cluster, owns=[Service, StatefulSet])
    clusters.filter_updates(Cluster, generation_changed)

    @clusters.reconcile
    async def reconcile(cluster: Cluster, ctx: Context) -> None:
        try:
            _, brokers = [await ctx.ensure(child) for child in children(cluster)]
        except Exception as error:
            if fixed:
                raise
            ctx.log(f"could not write a child: {error}")
            return
        cluster.status.replicas = brokers.status.ready_replicas or 0

    return clusters


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers, faults="error-before:1")
    assert ending.get(StatefulSet, "panda") is not None
