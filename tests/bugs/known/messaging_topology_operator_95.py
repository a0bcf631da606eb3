"""Deleting a binding crashes once its cluster is gone, so the binding stays for ever."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Rule, Status, testing

REPORT = "https://github.com/rabbitmq/messaging-topology-operator/issues/95"
NAME = r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"
GROUP = {"apiVersion": "rabbitmq.com/v1beta1"}
CLUSTER = GROUP | {"kind": "RabbitmqCluster", "metadata": {"name": "broker"}}
SPEC = {"cluster": "broker", "source": "invoices", "destination": "billing"}
SAMPLES = [CLUSTER, GROUP | {"kind": "Binding", "metadata": {"name": "bills"}, "spec": SPEC}]


class RabbitmqCluster(Resource, group="rabbitmq.com", version="v1beta1"):
    status: Status


class BindingSpec(Model, rules=[Rule("self == oldSelf", "a binding cannot change")]):
    cluster: str = Field(pattern=NAME)
    source: str = Field(min_length=1)
    destination: str = Field(min_length=1)


class Binding(Resource, group="rabbitmq.com", version="v1beta1"):
    spec: BindingSpec
    status: Status


class Brokers:
    async def set_route(self, host: str, name: str, route: str | None) -> None: ...


class FakeBrokers:
    def __init__(self) -> None:
        self.routes: dict[str, str | None] = {}

    async def set_route(self, host: str, name: str, route: str | None) -> None:
        self.routes[f"{host}/{name}"] = route

    def inventory(self) -> list[str]:
        return sorted(f"{key} {route}" for key, route in self.routes.items() if route)


def make(fixed: bool) -> Controller:
    bindings = Controller(Binding, services={Brokers: Brokers()}, fakes={Brokers: FakeBrokers})
    bindings.watches(RabbitmqCluster, named_by="spec.cluster")

    @bindings.reconcile
    async def reconcile(binding: Binding, ctx: Context) -> None:
        spec = binding.spec
        exists = await ctx.get(RabbitmqCluster, spec.cluster) is not None
        host = f"{spec.cluster}.{binding.metadata.namespace}"
        route = f"{spec.source} to {spec.destination}" if exists else None
        await ctx.service(Brokers).set_route(host, binding.metadata.name, route)
        ctx.set_condition("Ready", exists, "Declared" if exists else "ClusterMissing")

    @bindings.finalize
    async def unbind(binding: Binding, ctx: Context) -> None:
        cluster = await ctx.get(RabbitmqCluster, binding.spec.cluster)
        name = binding.spec.cluster if fixed and cluster is None else cluster.metadata.name
        host = f"{name}.{binding.metadata.namespace}"
        await ctx.service(Brokers).set_route(host, binding.metadata.name, None)

    return bindings


def check(*controllers) -> None:
    steps = [*SAMPLES, *(testing.deleted(each) for each in SAMPLES)]
    assert not testing.simulate(steps, *controllers).all(Binding)
