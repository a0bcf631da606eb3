"""The connector's Deployment is only created, so a new image or count never reaches it."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import Deployment

REPORT = "https://github.com/STRRL/cloudflare-tunnel-ingress-controller/pull/121"
SAMPLES = [
    {
        "apiVersion": "tunnel.example.com/v1",
        "kind": "Connector",
        "metadata": {"name": "cloudflared"},
        "spec": {"tunnel": "home"},
    }
]


class ConnectorSpec(Model):
    tunnel: str = Field(min_length=1)
    image: str = Field(default="cloudflared:2024.8", pattern="^[a-z0-9][a-z0-9./:-]*$")
    replicas: int = Field(default=1, ge=0, le=9)


class Connector(Resource, group="tunnel.example.com", version="v1"):
    spec: ConnectorSpec
    status: Status


def make(fixed: bool) -> Controller:
    connectors = Controller(Connector, owns=[Deployment])

    @connectors.reconcile
    async def reconcile(connector: Connector, ctx: Context) -> None:
        if not fixed and await ctx.children(Deployment):
            return
        name, wanted = connector.metadata.name, connector.spec
        labels = {"connector": name}
        container = {"name": "cloudflared", "image": wanted.image, "args": ["run", wanted.tunnel]}
        spec = {"replicas": wanted.replicas, "selector": {"matchLabels": labels}}
        spec["template"] = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))

    return connectors


def check(*controllers) -> None:
    larger = SAMPLES[0] | {"spec": {"tunnel": "home", "replicas": 3}}
    ending = testing.simulate([*SAMPLES, larger], *controllers)
    assert ending.get(Deployment, "cloudflared").spec.replicas == 3
