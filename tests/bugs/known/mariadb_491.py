"""A single MaxScale with a sync user but no limit for its connections crashes every reconcile."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/mariadb-operator/mariadb-operator/issues/491"
SAMPLES = [
    {
        "apiVersion": "mariadb.example.com/v1",
        "kind": "MaxScale",
        "metadata": {"name": "proxy"},
        "spec": {"replicas": 3},
    }
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")
User = Resource.untyped("mariadb.example.com/v1", "User")


class MaxScaleSpec(Model):
    replicas: int = Field(default=1, ge=1, le=9)
    sync_username: str | None = Field(default=None, pattern=r"^[a-z][a-z0-9]{0,15}$")
    """The user that shares the configuration. Several replicas always have one."""
    sync_max_connections: int | None = Field(default=None, ge=1, le=1000)


class MaxScale(Resource, group="mariadb.example.com", version="v1", rules=[NAME]):
    spec: MaxScaleSpec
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
    controller = Controller(MaxScale, owns=[StatefulSet, User])

    @controller.reconcile
    async def reconcile(proxy: MaxScale, ctx: Context) -> None:
        name, usual = proxy.metadata.name, 30 * proxy.spec.replicas
        sync_user, sync_limit = proxy.spec.sync_username, proxy.spec.sync_max_connections
        if proxy.spec.replicas > 1:
            sync_user, sync_limit = sync_user or f"{name}-sync", sync_limit or usual
        users = {"monitor": (f"{name}-monitor", usual)}
        if sync_user:
            users["sync"] = sync_user, (sync_limit or usual) if fixed else sync_limit
        for role, (username, limit) in users.items():
            spec = {"name": username, "maxUserConnections": int(limit)}
            await ctx.ensure(User(metadata=Metadata(name=f"{name}-{role}"), spec=spec))
        args = [f"--{role}-user={username}" for role, (username, _) in users.items()]
        container = {"name": "maxscale", "image": "maxscale:23.08", "args": args}
        spec = workload({"maxscale": name}, proxy.spec.replicas, container)
        ready = is_up(await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec)))
        await ctx.prune()
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    steps = [SAMPLES[0] | {"spec": {"replicas": 1, "syncUsername": "sync"}}]
    assert testing.simulate(steps, *controllers, allow_failure=True).get(StatefulSet, "proxy")
