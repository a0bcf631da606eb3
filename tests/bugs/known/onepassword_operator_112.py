"""To restart a Deployment, the operator replaces all of its Pod annotations with its own."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/1Password/onepassword-operator/pull/119"


class OnePasswordItemSpec(Model):
    version: int = Field(ge=1)
    """The version of the item that its consumers should have loaded."""


class OnePasswordItem(Resource, group="onepassword.example.com", version="v1"):
    spec: OnePasswordItemSpec
    status: Status


def consumer(annotations: dict[str, str]) -> dict:
    labels, containers = {"app": "web"}, [{"name": "web", "image": "web:1"}]
    template = {
        "metadata": {"labels": labels, "annotations": annotations},
        "spec": {"containers": containers},
    }
    metadata = {"name": "web", "labels": {"item": "login"}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec}


def manifest(kind: str, name: str, **spec) -> dict:
    version = "onepassword.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [consumer({}), manifest("OnePasswordItem", "login", version=1)]


def make(fixed: bool) -> Controller:
    items = Controller(OnePasswordItem, writes=[Deployment])
    items.watches(Deployment)

    async def restart(item: OnePasswordItem, ctx: Context, version: str | None) -> None:
        name = item.metadata.name
        key = f"{name}.items.example.com/version"
        for each in await ctx.list(Deployment, namespace=item.metadata.namespace):
            wanted = version if each.metadata.labels.get("item") == name else None
            present = each.spec.template.metadata.annotations or {}
            if present.get(key) != wanted:
                changes = ({} if fixed else dict.fromkeys(present)) | {key: wanted}
                await ctx.patch(
                    each, {"spec": {"template": {"metadata": {"annotations": changes}}}}
                )

    @items.reconcile
    async def reconcile(item: OnePasswordItem, ctx: Context) -> None:
        await restart(item, ctx, str(item.spec.version))

    @items.finalize
    async def release(item: OnePasswordItem, ctx: Context) -> None:
        await restart(item, ctx, None)

    return items


def check(*controllers) -> None:
    steps = [
        consumer({"scrape": "true"}),
        SAMPLES[1],
        manifest("OnePasswordItem", "login", version=2),
    ]
    ending = testing.simulate(steps, *controllers)
    assert "scrape" in ending.get(Deployment, "web").spec.template.metadata.annotations
