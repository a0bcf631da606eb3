"""An update sends back the cluster's read-only creation date, so the API refuses it."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/mongodb/mongodb-atlas-kubernetes/issues/606"
SAMPLE = {
    "apiVersion": "mongodb-atlas-kubernetes.example.com/v1",
    "kind": "AtlasDeployment",
    "metadata": {"name": "demo"},
    "spec": {"diskGigabytes": 10},
}
SAMPLES = [SAMPLE]


class AtlasDeploymentSpec(Model):
    disk_gigabytes: int = Field(ge=10, le=4096)


class AtlasDeployment(Resource, group="mongodb-atlas-kubernetes.example.com", version="v1"):
    spec: AtlasDeploymentSpec
    status: Status


class Atlas:
    @query
    async def find(self, key: str) -> dict[str, str] | None: ...
    async def create(self, key: str, fields: dict[str, str]) -> None: ...
    async def update(self, key: str, fields: dict[str, str]) -> None: ...
    async def remove(self, key: str) -> None: ...


class FakeAtlas:
    def __init__(self) -> None:
        self.clusters: dict[str, dict[str, str]] = {}

    async def find(self, key: str) -> dict[str, str] | None:
        return self.clusters.get(key)

    async def create(self, key: str, fields: dict[str, str]) -> None:
        self.clusters.setdefault(key, fields | {"created": "2026-01-01"})

    async def update(self, key: str, fields: dict[str, str]) -> None:
        if "created" in fields:
            raise ValueError("the creation date is read-only")
        self.clusters[key] |= fields

    async def remove(self, key: str) -> None:
        self.clusters.pop(key, None)


def make(fixed: bool) -> Controller:
    controller = Controller(AtlasDeployment, services={Atlas: Atlas()}, fakes={Atlas: FakeAtlas})

    @controller.reconcile
    async def reconcile(obj: AtlasDeployment, ctx: Context) -> Poll:
        name, spec = obj.metadata.name, obj.spec
        atlas, key = ctx.service(Atlas), f"{obj.metadata.namespace}/{name}"
        wanted = {"disk": str(spec.disk_gigabytes)}
        found = await atlas.find(key)
        if found is None:
            await atlas.create(key, wanted)
        elif found | wanted != found:
            await atlas.update(key, wanted if fixed else found | wanted)
        ctx.set_condition("Ready", True, "Applied")
        return Poll(after=300)

    @controller.finalize
    async def finalize(obj: AtlasDeployment, ctx: Context) -> None:
        await ctx.service(Atlas).remove(f"{obj.metadata.namespace}/{obj.metadata.name}")

    return controller


def check(*controllers: Controller) -> None:
    steps = [SAMPLE, SAMPLE | {"spec": SAMPLE["spec"] | {"diskGigabytes": 20}}]
    ending = testing.simulate(steps, *controllers, allow_failure=True)
    assert ending.fakes[Atlas].clusters["default/demo"]["disk"] == "20"
