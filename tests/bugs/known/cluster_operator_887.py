"""A mistake in the TLS settings, which only an edit can mend, is retried for ever."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    PermanentError,
    ReconcileError,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/rabbitmq/cluster-operator/pull/887"
SAMPLES = [
    {
        "apiVersion": "rabbitmq.example.com/v1",
        "kind": "RabbitmqCluster",
        "metadata": {"name": "hello"},
        "spec": {},
    }
]


class ClusterSpec(Model):
    replicas: int = Field(default=1, ge=0, le=9)
    tls_secret_name: str | None = Field(default=None, pattern="^[a-z][a-z0-9-]{0,40}[a-z0-9]$")
    disable_plain_listeners: bool = False


class RabbitmqCluster(Resource, group="rabbitmq.example.com", version="v1"):
    spec: ClusterSpec
    status: Status


def make(fixed: bool) -> Controller:
    clusters = Controller(RabbitmqCluster, owns=[StatefulSet])

    @clusters.reconcile
    async def reconcile(cluster: RabbitmqCluster, ctx: Context) -> None:
        name, secret = cluster.metadata.name, cluster.spec.tls_secret_name
        if cluster.spec.disable_plain_listeners and not secret:
            refusal = PermanentError if fixed else ReconcileError
            raise refusal("without TLS, the plain listeners must stay")
        container = {"name": "rabbitmq", "image": "rabbitmq:3", "ports": []}
        pod, labels = {"containers": [container]}, {"rabbitmq": name}
        if not cluster.spec.disable_plain_listeners:
            container["ports"].append({"containerPort": 5672})
        if secret:
            container["ports"].append({"containerPort": 5671})
            pod["volumes"] = [{"name": "tls", "secret": {"secretName": secret}}]
        spec = {"replicas": cluster.spec.replicas, "selector": {"matchLabels": labels}}
        spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
        await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        ctx.set_condition("Reconciled", True, "Applied")

    return clusters


def check(*controllers) -> None:
    mistaken = SAMPLES[0] | {"spec": {"disablePlainListeners": True}}
    ending = testing.simulate([mistaken], *controllers)
    assert not any(record.get("attempt", 1) > 1 for record in ending.records)
