"""A number in a connector's config never equals its stored text, so each reconcile restarts it."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/strimzi/strimzi-kafka-operator/pull/2707"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "Connector", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"className": "FileStreamSource", "config": {"topic": "lines"}}}]


class Spec(Model):
    class_name: str = Field(min_length=1)
    tasks_max: int | None = Field(default=None, ge=1)
    config: dict[str, str] = Field(default_factory=dict)


class Connector(Resource, group="example.com", version="v1"):
    spec: Spec
    status: Status


class Connect:
    @query
    async def config(self, name: str) -> dict[str, str] | None: ...
    async def put(self, name: str, config: dict[str, str]) -> None: ...
    async def remove(self, name: str) -> None: ...


class FakeConnect:
    def __init__(self) -> None:
        self.configs: dict[str, dict[str, str]] = {}
        self.restarts = 0

    def config(self, name: str) -> dict[str, str] | None:
        return self.configs.get(name)

    def put(self, name: str, config: dict[str, str]) -> None:
        self.restarts += name in self.configs
        self.configs[name] = config

    def remove(self, name: str) -> None:
        self.configs.pop(name, None)

    def inventory(self) -> list[str]:
        return sorted(f"{name} {sorted(config.items())}" for name, config in self.configs.items())


def make(fixed: bool) -> Controller:
    controller = Controller(Connector, services={Connect: Connect()}, fakes={Connect: FakeConnect})

    def key(connector: Connector) -> str:
        return f"{connector.metadata.namespace}.{connector.metadata.name}"

    @controller.reconcile
    async def reconcile(connector: Connector, ctx: Context) -> Poll:
        wanted = connector.spec.config | {"connector.class": connector.spec.class_name}
        if connector.spec.tasks_max is not None:
            wanted["tasks.max"] = connector.spec.tasks_max
        as_text = {option: str(value) for option, value in wanted.items()}
        if await ctx.service(Connect).config(key(connector)) != (as_text if fixed else wanted):
            await ctx.service(Connect).put(key(connector), as_text)
        ctx.set_condition("Ready", True, "Configured")
        return Poll(after=120)

    @controller.finalize
    async def finalize(connector: Connector, ctx: Context) -> None:
        await ctx.service(Connect).remove(key(connector))

    return controller


def check(*controllers) -> None:
    parallel = SAMPLE | {"spec": SAMPLES[0]["spec"] | {"tasksMax": 2}}
    assert testing.simulate([parallel], *controllers, until="10m").fakes[Connect].restarts == 0
