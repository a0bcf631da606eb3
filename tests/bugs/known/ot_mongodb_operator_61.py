"""The Service is made only after a step that connects through it, so it is never made."""

from typing import Literal

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    Resource,
    Rule,
    Status,
    query,
    testing,
)
from wakeline.kinds import Service, StatefulSet

REPORT = "https://github.com/OT-CONTAINER-KIT/mongodb-operator/pull/61"
API = {"apiVersion": "mongodb.example.com/v1", "kind": "MongoDB"}
SAMPLES = [API | {"metadata": {"name": "orders"}, "spec": {"version": "4.4"}}]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")


class MongoSpec(Model):
    version: Literal["4.4", "5.0"] = "5.0"


class MongoDB(Resource, group="mongodb.example.com", version="v1", rules=[NAME]):
    spec: MongoSpec
    status: Status


class Users:
    @query
    async def has_monitor(self, host: str) -> bool: ...
    async def set_monitor(self, host: str, present: bool) -> None: ...


class FakeUsers:
    def __init__(self) -> None:
        self.hosts: set[str] = set()

    async def has_monitor(self, host: str) -> bool:
        return host in self.hosts

    async def set_monitor(self, host: str, present: bool) -> None:
        (self.hosts.add if present else self.hosts.discard)(host)

    def inventory(self) -> list[str]:
        return sorted(self.hosts)


def make(fixed: bool) -> Controller:
    outside = {"services": {Users: Users()}, "fakes": {Users: FakeUsers}}
    controller = Controller(MongoDB, owns=[StatefulSet, Service], **outside)

    @controller.reconcile
    async def reconcile(db: MongoDB, ctx: Context) -> Poll:
        named, labels = Metadata(name=db.metadata.name), {"mongodb": db.metadata.name}
        pod = {"containers": [{"name": "mongo", "image": f"mongo:{db.spec.version}"}]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
        server = await ctx.ensure(StatefulSet(metadata=named, spec=spec))
        service = Service(metadata=named, spec={"selector": labels, "ports": [{"port": 27017}]})
        if fixed:
            await ctx.ensure(service)
        is_current = server.status.observed_generation == server.metadata.generation
        if not (is_current and server.status.ready_replicas and server.status.updated_replicas):
            ctx.set_condition("Ready", False, "Progressing")
            return Poll(after=60)
        host = f"{db.metadata.name}.{db.metadata.namespace}"
        if await ctx.get(Service, db.metadata.name) is None:  # Stands in for the cluster's DNS.
            raise ConnectionError(f"cannot resolve {host}")
        if not await ctx.service(Users).has_monitor(host):
            await ctx.service(Users).set_monitor(host, True)
        if not fixed:
            await ctx.ensure(service)
        ctx.set_condition("Ready", True, "Available")
        return Poll(after=60)

    @controller.finalize
    async def finalize(db: MongoDB, ctx: Context) -> None:
        await ctx.service(Users).set_monitor(f"{db.metadata.name}.{db.metadata.namespace}", False)

    return controller


def check(*controllers) -> None:
    assert testing.simulate(SAMPLES, *controllers, allow_failure=True).get(Service, "orders")
