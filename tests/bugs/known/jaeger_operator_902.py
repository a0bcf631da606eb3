"""The request for any Jaeger is overwritten with one's name, so its successor is never used."""

from wakeline import Context, Controller, Model, Resource, Status, testing

REPORT = "https://github.com/jaegertracing/jaeger-operator/pull/902"
SAMPLES = [
    {"apiVersion": "trace.example.com/v1", "kind": "Jaeger", "metadata": {"name": "simplest"}},
    {
        "apiVersion": "trace.example.com/v1",
        "kind": "App",
        "metadata": {"name": "shop"},
        "spec": {"inject": "true"},
    },
]


class Jaeger(Resource, group="trace.example.com", version="v1"):
    status: Status


class AppSpec(Model):
    inject: str = "true"
    """A Jaeger's name, or "true" for any."""


class AppStatus(Status):
    collector: str | None = None


class App(Resource, group="trace.example.com", version="v1"):
    spec: AppSpec
    status: AppStatus


def make(fixed: bool) -> Controller:
    apps = Controller(App)
    apps.watches(Jaeger)

    @apps.reconcile
    async def select(app: App, ctx: Context) -> None:
        names = [
            each.metadata.name for each in await ctx.list(Jaeger, namespace=app.metadata.namespace)
        ]
        chosen = min((name for name in names if app.spec.inject in ("true", name)), default=None)
        if chosen and not fixed:
            app.spec.inject = chosen
        app.status.collector = chosen

    return apps


def check(*controllers) -> None:
    steps = [*SAMPLES, testing.deleted(SAMPLES[0]), SAMPLES[0] | {"metadata": {"name": "next"}}]
    assert testing.simulate(steps, *controllers).get(App, "shop").status.collector == "next"
