"""An upgrade that fails before the new cluster is submitted is taken for done at the next try."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/apache/flink-kubernetes-operator/pull/318"
SESSION = {
    "apiVersion": "flink.example.com/v1",
    "kind": "FlinkSession",
    "metadata": {"name": "basic"},
    "spec": {"image": "flink:1.15"},
}
SAMPLES = [SESSION]


class SessionSpec(Model):
    image: str = Field(min_length=1)


class SessionStatus(Status):
    last_image: str | None = None
    upgrading: bool = False


class FlinkSession(Resource, group="flink.example.com", version="v1"):
    spec: SessionSpec
    status: SessionStatus


class Flink:
    @query
    async def running(self, name: str) -> str | None: ...
    async def submit(self, name: str, image: str) -> None: ...
    async def stop(self, name: str, image: str) -> None: ...


class FakeFlink:
    def __init__(self) -> None:
        self.images: dict[str, str] = {}

    async def running(self, name: str) -> str | None:
        return self.images.get(name)

    async def submit(self, name: str, image: str) -> None:
        self.images.setdefault(name, image)

    async def stop(self, name: str, image: str) -> None:
        if self.images.get(name) == image:
            del self.images[name]

    def inventory(self) -> list[str]:
        return sorted(f"{name} {image}" for name, image in self.images.items())


def make(fixed: bool) -> Controller:
    sessions = Controller(FlinkSession, services={Flink: Flink()}, fakes={Flink: FakeFlink})

    @sessions.reconcile
    async def reconcile(session: FlinkSession, ctx: Context) -> Poll:
        flink, status, image = ctx.service(Flink), session.status, session.spec.image
        name = f"{session.metadata.namespace}/{session.metadata.name}"
        if status.last_image != image or (fixed and status.upgrading):
            status.last_image, status.upgrading = image, True
            await ctx.save()
            if (old := await flink.running(name)) not in (None, image):
                await flink.stop(name, old)
            await flink.submit(name, image)
        status.upgrading = False
        # A lost cluster is only reported, since a new one would silently lack its jobs.
        is_running = await flink.running(name) == image
        ctx.set_condition("Ready", is_running, "Running" if is_running else "ClusterMissing")
        return Poll(after=60)

    @sessions.finalize
    async def finalize(session: FlinkSession, ctx: Context) -> None:
        name = f"{session.metadata.namespace}/{session.metadata.name}"
        if image := await ctx.service(Flink).running(name):
            await ctx.service(Flink).stop(name, image)

    return sessions


def check(*controllers) -> None:
    steps = [SESSION, SESSION | {"spec": {"image": "flink:1.16"}}]
    for effect in range(1, 9):
        ending = testing.simulate(steps, *controllers, faults=f"error-before:{effect}")
        assert ending.fakes[Flink].inventory() == ["default/basic flink:1.16"]
