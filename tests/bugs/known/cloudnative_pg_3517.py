"""Zero instances is taken for an unset count, so a pooler cannot be scaled to zero."""

from typing import Literal

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, Service

REPORT = "https://github.com/cloudnative-pg/cloudnative-pg/pull/3517"
NAME = r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"
SAMPLES = [
    {
        "apiVersion": "postgresql.cnpg.io/v1",
        "kind": "Pooler",
        "metadata": {"name": "pooler-rw"},
        "spec": {"cluster": "example", "instances": 3, "type": "rw"},
    }
]


class PoolerSpec(Model):
    cluster: str = Field(pattern=NAME)
    instances: int | None = Field(default=None, ge=0, le=9)
    """One, if it is not set."""
    type: Literal["rw", "ro"] = "rw"


class Pooler(Resource, group="postgresql.cnpg.io", version="v1"):
    spec: PoolerSpec
    status: Status


def pods(labels: dict[str, str], replicas: int, **container: object) -> dict:
    pod = {"containers": [{"name": "main", **container}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def make(fixed: bool) -> Controller:
    controller = Controller(Pooler, owns=[Deployment, Service])

    @controller.reconcile
    async def reconcile(pooler: Pooler, ctx: Context) -> None:
        name, spec = pooler.metadata.name, pooler.spec
        is_unset = spec.instances is None if fixed else not spec.instances
        named, labels = Metadata(name=name), {"pooler": name}
        args = [f"--host={spec.cluster}-{spec.type}"]
        servers = pods(labels, 1 if is_unset else spec.instances, image="pgbouncer:1", args=args)
        await ctx.ensure(Deployment(metadata=named, spec=servers))
        await ctx.ensure(
            Service(metadata=named, spec={"selector": labels, "ports": [{"port": 5432}]})
        )
        ctx.set_condition("Ready", True, "Reconciled")

    return controller


def check(*controllers) -> None:
    stopped = SAMPLES[0] | {"spec": SAMPLES[0]["spec"] | {"instances": 0}}
    ending = testing.simulate([*SAMPLES, stopped], *controllers)
    assert ending.get(Deployment, "pooler-rw").spec.replicas == 0
