"""Only the item's version is compared, so a new path of that version leaves the old Secret."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    Resource,
    Sensitive,
    Status,
    query,
    testing,
)
from wakeline.kinds import Secret

REPORT = "https://github.com/1Password/onepassword-operator/pull/54"


class OnePasswordItemSpec(Model):
    item_path: str = Field(min_length=1)


class OnePasswordItem(Resource, group="onepassword.example.com", version="v1"):
    spec: OnePasswordItemSpec
    status: Status


class Item(Model):
    version: int
    password: Sensitive[str]


class Vault:
    @query
    async def read(self, path: str) -> Item: ...


class FakeVault:
    async def read(self, path: str) -> Item:
        return Item(version=1, password=f"password of {path}")

    def inventory(self) -> list[str]:
        return []  # The operator only reads.


def manifest(kind: str, name: str, **spec) -> dict:
    version = "onepassword.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("OnePasswordItem", "login", itemPath="vaults/dev/items/db")]


def make(fixed: bool) -> Controller:
    items = Controller(
        OnePasswordItem, owns=[Secret], services={Vault: Vault()}, fakes={Vault: FakeVault}
    )

    @items.reconcile
    async def reconcile(wanted: OnePasswordItem, ctx: Context) -> Poll:
        item = await ctx.service(Vault).read(wanted.spec.item_path)
        name, version = wanted.metadata.name, str(item.version)
        stored = await ctx.get(Secret, name)
        if fixed or stored is None or stored.metadata.annotations.get("item-version") != version:
            named = Metadata(name=name, annotations={"item-version": version})
            await ctx.ensure(Secret(metadata=named, string_data={"password": item.password}))
        return Poll(after=600)

    return items


def check(*controllers) -> None:
    edited = manifest("OnePasswordItem", "login", itemPath="vaults/prod/items/db")
    ending = testing.simulate([*SAMPLES, edited], *controllers)
    assert ending.get(Secret, "login").text("password") == "password of vaults/prod/items/db"
