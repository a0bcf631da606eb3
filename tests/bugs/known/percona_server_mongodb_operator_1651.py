"""A replica set's error is only logged, so the cluster shows as initializing, not as failed."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/percona/percona-server-mongodb-operator/pull/1651"
SAMPLE = {"apiVersion": "percona.com/v1", "kind": "MongoDB", "metadata": {"name": "my-cluster"}}
SAMPLES = [SAMPLE | {"spec": {"size": 3}}]


class MongoSpec(Model):
    size: int = Field(ge=1, le=7)


class MongoDB(Resource, group="percona.com", version="v1"):
    spec: MongoSpec
    status: Status


class Mongo:
    def __init__(self) -> None:
        self.members: dict[str, int] = {}

    async def configure(self, replset: str, members: int) -> None:
        self.members[replset] = members

    async def dissolve(self, replset: str) -> None:
        self.members.pop(replset, None)

    def inventory(self) -> list[str]:
        return sorted(f"{name}: {members}" for name, members in self.members.items())


def make(fixed: bool) -> Controller:
    dbs = Controller(MongoDB, owns=[StatefulSet], services={Mongo: Mongo()}, fakes={Mongo: Mongo})

    @dbs.reconcile
    async def reconcile(db: MongoDB, ctx: Context) -> Poll:
        name, size, labels = db.metadata.name, db.spec.size, {"mongodb": db.metadata.name}
        pod = {"containers": [{"name": "mongod", "image": "mongo:7"}]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": size, "selector": {"matchLabels": labels}, "template": template}
        servers = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        is_ready = servers.status.ready_replicas == size
        if is_ready:
            try:
                await ctx.service(Mongo).configure(f"{db.metadata.namespace}/{name}", size)
            except Exception as error:
                ctx.log(f"the replica set cannot be configured: {error}")
                if fixed:
                    raise
                is_ready = False
        ctx.set_condition("Ready", is_ready, "Ready" if is_ready else "Initializing")
        return Poll(after=30)

    @dbs.finalize
    async def dissolve(db: MongoDB, ctx: Context) -> None:
        await ctx.service(Mongo).dissolve(f"{db.metadata.namespace}/{db.metadata.name}")

    return dbs


def check(*controllers) -> None:
    refusing = testing.stub(Mongo, configure=PermissionError("authentication failed"))
    refused = [each.using(fakes={Mongo: refusing}) for each in controllers]
    db = testing.simulate(SAMPLES, *refused, allow_failure=True).get(MongoDB, "my-cluster")
    assert any("authentication failed" in each.message for each in db.status.conditions)
