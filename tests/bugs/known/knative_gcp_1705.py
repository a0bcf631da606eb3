"""A Broker's change queues the cell in the wrong namespace, so its routes wait for a resync."""

from datetime import timedelta

import orjson
from pydantic import AwareDatetime, Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/google/knative-gcp/pull/1705"


class BrokerCellSpec(Model):
    project: str


class BrokerCellStatus(Status):
    routes: dict[str, str] = Field(default_factory=dict)
    loaded_at: AwareDatetime | None = None


class BrokerCell(Resource, group="gcp.example.com", version="v1"):
    spec: BrokerCellSpec
    status: BrokerCellStatus


class BrokerSpec(Model):
    topic: str


class Broker(Resource, group="gcp.example.com", version="v1"):
    spec: BrokerSpec
    status: Status


def manifest(kind: str, name: str, **spec) -> dict:
    version = "gcp.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


CELL = manifest("BrokerCell", "default", project="shop")
SAMPLES = [
    CELL | {"metadata": {"name": "default", "namespace": "events-system"}},
    manifest("Broker", "orders", topic="orders"),
]


def make(fixed: bool) -> Controller:
    cells = Controller(BrokerCell, owns=[ConfigMap])
    if fixed:
        cells.watches(Broker)
    else:
        cells.watches(Broker, lambda broker: [(broker.metadata.namespace, "default")])

    @cells.reconcile
    async def reconcile(cell: BrokerCell, ctx: Context) -> Poll:
        routes = {}
        for broker in await ctx.list(Broker):
            key = f"{broker.metadata.namespace}/{broker.metadata.name}"
            routes[key] = f"{cell.spec.project}/{broker.spec.topic}"
        data = {"routes": orjson.dumps(routes, option=orjson.OPT_SORT_KEYS).decode()}
        await ctx.ensure(ConfigMap(metadata=Metadata(name=cell.metadata.name), data=data))
        if routes != cell.status.routes or cell.status.loaded_at is None:
            cell.status.routes, cell.status.loaded_at = routes, ctx.now()
        return Poll(after=300)

    return cells


def check(*controllers) -> None:
    ending = testing.simulate([*SAMPLES, manifest("Broker", "mail", topic="mail")], *controllers)
    status, created = (
        ending.all(BrokerCell)[0].status,
        ending.get(Broker, "mail").metadata.creation_timestamp,
    )
    assert "default/mail" in status.routes
    assert status.loaded_at - created < timedelta(seconds=5)
