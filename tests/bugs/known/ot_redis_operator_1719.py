"""When the master and another server restart but a third does not, no master is chosen again."""

from pydantic import Field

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
from wakeline.kinds import Pod, StatefulSet

REPORT = "https://github.com/OT-CONTAINER-KIT/redis-operator/issues/1719"
API = {"apiVersion": "redis.example.com/v1", "kind": "RedisReplication"}
SAMPLES = [API | {"metadata": {"name": "cache"}, "spec": {"size": 3}}]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")


class ReplicationSpec(Model):
    size: int = Field(default=1, ge=1, le=9)


class RedisReplication(Resource, group="redis.example.com", version="v1", rules=[NAME]):
    spec: ReplicationSpec
    status: Status


class Redis:  # A server is known by its Pod's UID. It starts as a master.
    @query
    async def master_of(self, server: str) -> str | None: ...
    async def follow(self, server: str, master: str) -> None: ...


class FakeRedis:
    def __init__(self) -> None:
        self.links: dict[str, str] = {}

    async def master_of(self, server: str) -> str | None:
        return self.links.get(server)

    async def follow(self, server: str, master: str) -> None:
        self.links[server] = master

    def inventory(self) -> list[str]:
        return []  # A link is in its Pod's memory, and goes with it.


def make(fixed: bool) -> Controller:
    outside = {"services": {Redis: Redis()}, "fakes": {Redis: FakeRedis}}
    controller = Controller(RedisReplication, owns=[StatefulSet], reads=[Pod], **outside)

    @controller.reconcile
    async def reconcile(group: RedisReplication, ctx: Context) -> Poll:
        name, size, redis = group.metadata.name, group.spec.size, ctx.service(Redis)
        labels, pod = {"redis": name}, {"containers": [{"name": "redis", "image": "redis:7"}]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": size, "selector": {"matchLabels": labels}, "template": template}
        servers = await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        pods = [await ctx.get(Pod, f"{name}-{index}") for index in range(size)]
        uids = [pod.metadata.uid for pod in pods if pod and not pod.metadata.deletion_timestamp]
        is_up = len(uids) == servers.status.ready_replicas == size
        if is_up:
            links = {uid: await redis.master_of(uid) for uid in uids}
            masters = [uid for uid in uids if links[uid] is None]
            master = next((uid for uid in masters if uid in links.values()), "")
            if not master and (fixed or len(masters) in (1, size)):
                master = masters[0]
            uids.remove(master)
            for uid in uids:
                if links[uid] != master:
                    await redis.follow(uid, master)
        ctx.set_condition("Ready", is_up, "Replicating" if is_up else "Starting")
        return Poll(after=30)

    return controller


def check(*controllers) -> None:
    pods = [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": f"cache-{i}"}} for i in (0, 1)]
    ending = testing.simulate([*SAMPLES, *map(testing.deleted, pods)], *controllers)
    master, *others = (ending.get(Pod, f"cache-{i}").metadata.uid for i in range(3))
    assert all(ending.fakes[Redis].links.get(uid) == master for uid in others)
