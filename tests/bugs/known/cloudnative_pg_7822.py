"""A Pooler's resources do not reach its init container."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Quantity,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import Deployment

REPORT = "https://github.com/cloudnative-pg/cloudnative-pg/issues/7822"
SAMPLES = [
    {
        "apiVersion": "postgresql.example.com/v1",
        "kind": "Pooler",
        "metadata": {"name": "example-rw"},
        "spec": {"cluster": "example", "instances": 3},
    }
]


class Requests(Model):
    cpu: Quantity
    memory: Quantity


class PoolerSpec(Model):
    cluster: str = Field(min_length=1)
    instances: int = Field(default=1, ge=0, le=9)
    requests: Requests | None = None


class Pooler(Resource, group="postgresql.example.com", version="v1"):
    spec: PoolerSpec
    status: Status


def make(fixed: bool) -> Controller:
    poolers = Controller(Pooler, owns=[Deployment])

    @poolers.reconcile
    async def reconcile(pooler: Pooler, ctx: Context) -> None:
        name, requests = pooler.metadata.name, pooler.spec.requests
        bootstrap = {"name": "bootstrap", "image": "manager:1"}
        bouncer = {"name": "pgbouncer", "image": "pgbouncer:1"}
        bouncer["args"] = [f"--host={pooler.spec.cluster}-rw"]
        if requests:
            amounts = {"cpu": f"{requests.cpu:f}", "memory": f"{requests.memory:f}"}
            bouncer["resources"] = {"requests": amounts}
            if fixed:
                bootstrap["resources"] = {"requests": amounts}
        labels = {"pooler": name}
        pod = {"initContainers": [bootstrap], "containers": [bouncer]}
        spec = {"replicas": pooler.spec.instances, "selector": {"matchLabels": labels}}
        spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        ctx.set_condition("Deployed", True, "Applied")

    return poolers


def check(*controllers) -> None:
    spec = SAMPLES[0]["spec"] | {"requests": {"cpu": "500m", "memory": "50Mi"}}
    ending = testing.simulate([SAMPLES[0] | {"spec": spec}], *controllers)
    pod = ending.get(Deployment, "example-rw").spec.template.spec
    assert pod.init_containers[0].resources == pod.containers[0].resources
