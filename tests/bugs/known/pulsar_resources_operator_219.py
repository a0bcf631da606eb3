"""A function's first edit is lost, since the observed generation decides on create or update."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, query, testing

REPORT = "https://github.com/streamnative/pulsar-resources-operator/pull/219"
SAMPLE = {"apiVersion": "streamnative.io/v1", "kind": "Function", "metadata": {"name": "count"}}
SAMPLES = [SAMPLE | {"spec": {"package": "function://public/default/count@v1", "parallelism": 1}}]


class FunctionSpec(Model):
    package: str = Field(min_length=1)
    parallelism: int = Field(default=1, ge=1)


class Function(Resource, group="streamnative.io", version="v1"):
    spec: FunctionSpec
    status: Status


class Pulsar:
    def __init__(self) -> None:
        self.functions: dict[str, FunctionSpec] = {}

    @query
    async def exists(self, name: str) -> bool:
        return name in self.functions

    async def create_if_absent(self, name: str, config: FunctionSpec) -> None:
        self.functions.setdefault(name, config)

    async def update(self, name: str, config: FunctionSpec) -> None:
        if name not in self.functions:
            raise LookupError(f"there is no function {name}")
        self.functions[name] = config

    async def remove(self, name: str) -> None:
        self.functions.pop(name, None)

    def inventory(self) -> list[str]:
        return sorted(f"{name}: {f.package} x{f.parallelism}" for name, f in self.functions.items())


def name_of(function: Function) -> str:
    return f"{function.metadata.namespace}/{function.metadata.name}"


def make(fixed: bool) -> Controller:
    functions = Controller(Function, services={Pulsar: Pulsar()}, fakes={Pulsar: Pulsar})

    @functions.reconcile
    async def reconcile(function: Function, ctx: Context) -> None:
        pulsar, name = ctx.service(Pulsar), name_of(function)
        observed = function.status.observed_generation or 0
        if observed == function.metadata.generation:
            ctx.set_condition("Ready", True, "Applied")
            return
        if await pulsar.exists(name) if fixed else observed > 1:
            await pulsar.update(name, function.spec)
        else:
            await pulsar.create_if_absent(name, function.spec)
        ctx.set_condition("Ready", True, "Applied")

    @functions.finalize
    async def remove(function: Function, ctx: Context) -> None:
        await ctx.service(Pulsar).remove(name_of(function))

    return functions


def check(*controllers) -> None:
    edited = SAMPLE | {"spec": SAMPLES[0]["spec"] | {"parallelism": 3}}
    ending = testing.simulate([*SAMPLES, edited], *controllers)
    assert ending.fakes[Pulsar].functions["default/count"].parallelism == 3
