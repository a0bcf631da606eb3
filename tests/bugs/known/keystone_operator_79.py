"""The look-up's "not found" counts as an error, so a new service is never registered."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Status,
    query,
    testing,
)

REPORT = "https://github.com/openstack-k8s-operators/keystone-operator/pull/79"
SERVICE = {
    "apiVersion": "keystone.example.com/v1",
    "kind": "CatalogEntry",
    "metadata": {"name": "glance"},
    "spec": {"serviceType": "image"},
}
SAMPLES = [SERVICE]


class ServiceSpec(Model):
    service_type: str = Field(min_length=1)


class CatalogEntry(Resource, group="keystone.example.com", version="v1"):
    spec: ServiceSpec
    status: Status


class Catalog:
    @query
    async def type_of(self, name: str) -> str:
        """Raises LookupError if there is no such service."""

    async def register(self, name: str, service_type: str) -> None: ...
    async def remove(self, name: str) -> None: ...


class FakeCatalog:
    def __init__(self) -> None:
        self.types: dict[str, str] = {}

    async def type_of(self, name: str) -> str:
        if name not in self.types:
            raise LookupError(f"{name} was not found")
        return self.types[name]

    async def register(self, name: str, service_type: str) -> None:
        self.types[name] = service_type

    async def remove(self, name: str) -> None:
        self.types.pop(name, None)

    def inventory(self) -> list[str]:
        return sorted(f"{name} {kind}" for name, kind in self.types.items())


def make(fixed: bool) -> Controller:
    entries = Controller(CatalogEntry, services={Catalog: Catalog()}, fakes={Catalog: FakeCatalog})

    @entries.reconcile
    async def reconcile(service: CatalogEntry, ctx: Context) -> Poll:
        name = f"{service.metadata.namespace}/{service.metadata.name}"
        try:
            registered = await ctx.service(Catalog).type_of(name)
        except LookupError as error:
            if not fixed:
                raise ReconcileError(f"cannot read the catalog: {error}") from None
            registered = None
        if registered != service.spec.service_type:
            await ctx.service(Catalog).register(name, service.spec.service_type)
        ctx.set_condition("Ready", True, "Registered")
        return Poll(after=300)

    @entries.finalize
    async def finalize(service: CatalogEntry, ctx: Context) -> None:
        await ctx.service(Catalog).remove(f"{service.metadata.namespace}/{service.metadata.name}")

    return entries


def check(*controllers) -> None:
    catalog = testing.simulate(SAMPLES, *controllers).fakes[Catalog]
    assert catalog.inventory() == ["default/glance image"]
