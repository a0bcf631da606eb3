"""A resync takes "all namespaces" for a namespace's name, and so saves each dashboard again."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/grafana/grafana-operator/pull/742"
SAMPLES = [
    {
        "apiVersion": "grafana.example.com/v1",
        "kind": "Dashboard",
        "metadata": {"name": "overview"},
        "spec": {"title": "Overview"},
    }
]
ALL_NAMESPACES = ""


class DashboardSpec(Model):
    title: str = Field(min_length=1)


class Dashboard(Resource, group="grafana.example.com", version="v1"):
    spec: DashboardSpec
    status: Status


class Grafana:
    @query
    async def titles(self) -> dict[str, str]: ...
    async def save(self, key: str, title: str) -> None: ...
    async def remove(self, key: str) -> None: ...


class FakeGrafana:
    def __init__(self) -> None:
        self.versions: dict[str, list[str]] = {}

    async def titles(self) -> dict[str, str]:
        return {key: versions[-1] for key, versions in self.versions.items()}

    async def save(self, key: str, title: str) -> None:
        self.versions.setdefault(key, []).append(title)

    async def remove(self, key: str) -> None:
        self.versions.pop(key, None)

    def inventory(self) -> list[str]:
        return sorted(f"{key} {versions[-1]}" for key, versions in self.versions.items())


def make(fixed: bool) -> Controller:
    controller = Controller(Dashboard, services={Grafana: Grafana()}, fakes={Grafana: FakeGrafana})

    @controller.reconcile
    async def reconcile(board: Dashboard, ctx: Context) -> Poll:
        grafana, meta = ctx.service(Grafana), board.metadata
        is_resync = board.status.observed_generation == meta.generation
        scope = ALL_NAMESPACES if is_resync else meta.namespace
        known = await grafana.titles()
        if scope != ALL_NAMESPACES or not fixed:
            known = {key: title for key, title in known.items() if key.startswith(f"{scope}/")}
        if known.get(f"{meta.namespace}/{meta.name}") != board.spec.title:
            await grafana.save(f"{meta.namespace}/{meta.name}", board.spec.title)
        ctx.set_condition("Ready", True, "Saved")
        return Poll(after=600)

    @controller.finalize
    async def finalize(board: Dashboard, ctx: Context) -> None:
        await ctx.service(Grafana).remove(f"{board.metadata.namespace}/{board.metadata.name}")

    return controller


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers, until="1h")
    assert ending.fakes[Grafana].versions == {"default/overview": ["Overview"]}
