"""A DataStore that no tenant uses when it is deleted keeps its finalizer for ever."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, testing

REPORT = "https://github.com/cozystack/cozystack/pull/3146"
STORE = {
    "apiVersion": "kamaji.clastix.io/v1alpha1",
    "kind": "DataStore",
    "metadata": {"name": "etcd"},
    "spec": {"endpoint": "etcd.kamaji-system:2379"},
}
TENANT = {
    "apiVersion": "kamaji.clastix.io/v1alpha1",
    "kind": "TenantControlPlane",
    "metadata": {"name": "tenant"},
    "spec": {"dataStore": "etcd"},
}
SAMPLES = [STORE, TENANT]


class StoreSpec(Model):
    endpoint: str = Field(min_length=1)


class StoreStatus(Status):
    used_by: list[str] = Field(default_factory=list)


class DataStore(Resource, group="kamaji.clastix.io", version="v1alpha1", namespaced=False):
    spec: StoreSpec
    status: StoreStatus


class TenantSpec(Model):
    data_store: str


class TenantControlPlane(Resource, group="kamaji.clastix.io", version="v1alpha1"):
    spec: TenantSpec


async def users_of(store: DataStore, ctx: Context) -> list[str]:
    tenants = await ctx.list(TenantControlPlane, fields={"spec.dataStore": store.metadata.name})
    return sorted(f"{each.metadata.namespace}/{each.metadata.name}" for each in tenants)


def make(fixed: bool) -> Controller:
    stores = Controller(DataStore)
    stores.watches(TenantControlPlane)

    @stores.reconcile
    async def reconcile(store: DataStore, ctx: Context) -> None:
        store.status.used_by = await users_of(store, ctx)
        ctx.set_condition("Ready", True, "Available")

    @stores.finalize
    async def release(store: DataStore, ctx: Context) -> Poll | None:
        store.status.used_by = await users_of(store, ctx)
        if store.status.used_by:
            ctx.set_condition("AllowedDeletion", False, "InUse")
            return Poll(after=60)
        was_held = any(each.type == "AllowedDeletion" for each in store.status.conditions or [])
        return None if fixed or was_held else Poll(after=60)

    return stores


def check(*controllers) -> None:
    steps = [*SAMPLES, testing.deleted(TENANT), testing.deleted(STORE)]
    assert testing.simulate(steps, *controllers).all(DataStore) == []
