"""A replica's position is reset when its Pod comes back, which breaks replication."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, query, testing
from wakeline.kinds import Pod

REPORT = "https://github.com/mariadb-operator/mariadb-operator/pull/241"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "MariaDB", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 3}}]


class Spec(Model):
    replicas: int = Field(default=3, ge=1, le=5)


class MariaDB(Resource, group="example.com", version="v1"):
    spec: Spec
    status: Status


class Replicas:
    @query
    async def attached(self, cluster: str) -> dict[str, str]: ...
    async def attach(self, cluster: str, name: str, uid: str, reset_position: bool) -> None: ...
    async def detach(self, cluster: str, name: str) -> None: ...


class FakeReplicas:
    def __init__(self) -> None:
        self.replicas: dict[tuple[str, str], tuple[str, str]] = {}

    def attached(self, cluster: str) -> dict[str, str]:
        return {name: uid for (owner, name), (uid, _) in self.replicas.items() if owner == cluster}

    def attach(self, cluster: str, name: str, uid: str, reset_position: bool) -> None:
        replays = reset_position and (cluster, name) in self.replicas
        self.replicas[cluster, name] = uid, "broken" if replays else "replicating"

    def detach(self, cluster: str, name: str) -> None:
        self.replicas.pop((cluster, name), None)

    def inventory(self) -> list[str]:
        return sorted(" ".join([*key, state]) for key, (_, state) in self.replicas.items())


def make(fixed: bool) -> Controller:
    outside = {"services": {Replicas: Replicas()}, "fakes": {Replicas: FakeReplicas}}
    controller = Controller(MariaDB, owns=[Pod], **outside)

    async def replicate(db: MariaDB, ctx: Context, pods: list[Pod]) -> None:
        sql, key = ctx.service(Replicas), f"{db.metadata.namespace}/{db.metadata.name}"
        attached = await sql.attached(key)
        for pod in pods:
            is_new = attached.pop(pod.metadata.name, None) != pod.metadata.uid
            if is_new and pod.status.phase == "Running":
                await sql.attach(key, pod.metadata.name, pod.metadata.uid, reset_position=not fixed)
        for name in attached:
            await sql.detach(key, name)

    @controller.reconcile
    async def reconcile(db: MariaDB, ctx: Context) -> Poll:
        spec = {"containers": [{"name": "mariadb", "image": "mariadb:11"}]}
        names = [f"{db.metadata.name}-{n}" for n in range(db.spec.replicas)]
        pods = [await ctx.ensure(Pod(metadata=Metadata(name=name), spec=spec)) for name in names]
        await ctx.prune()
        await replicate(db, ctx, pods[1:])  # The first is the primary.
        return Poll(after=300)

    @controller.finalize
    async def finalize(db: MariaDB, ctx: Context) -> None:
        await replicate(db, ctx, [])

    return controller


def check(*controllers) -> None:
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "main-1"}}
    ending = testing.simulate([*SAMPLES, testing.deleted(pod)], *controllers)
    assert "default/main main-1 replicating" in ending.fakes[Replicas].inventory()
