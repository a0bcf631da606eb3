"""A Trigger tracks its Broker only after finding it, so it misses one that is created again."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/knative/eventing/pull/1705"


class BrokerSpec(Model):
    address: str


class Broker(Resource, group="eventing.example.com", version="v1"):
    spec: BrokerSpec
    status: Status


class TriggerSpec(Model):
    broker: str = Field(pattern="^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
    subscriber: str


class TriggerStatus(Status):
    tracked: str | None = None


class Trigger(Resource, group="eventing.example.com", version="v1"):
    spec: TriggerSpec
    status: TriggerStatus


def manifest(kind: str, name: str, **spec) -> dict:
    version = "eventing.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [
    manifest("Broker", "default", address="http://broker"),
    manifest("Trigger", "orders", broker="default", subscriber="http://shop"),
]


def ready(obj):
    return next((each for each in obj.status.conditions if each.type == "Ready"), None)


def make(fixed: bool) -> Controller:
    triggers = Controller(Trigger, owns=[ConfigMap])
    triggers.watches(Broker, named_by="spec.broker" if fixed else "status.tracked")

    @triggers.reconcile
    async def reconcile(trigger: Trigger, ctx: Context) -> None:
        trigger.status.tracked = None
        broker = await ctx.get(Broker, trigger.spec.broker)
        if broker:
            trigger.status.tracked = trigger.spec.broker
            route = {"from": broker.spec.address, "to": trigger.spec.subscriber}
            await ctx.ensure(ConfigMap(metadata=Metadata(name=trigger.metadata.name), data=route))
        await ctx.prune()
        ctx.set_condition("Ready", bool(broker), "Subscribed" if broker else "BrokerMissing")

    return triggers


def check(*controllers) -> None:
    ending = testing.simulate([*SAMPLES, testing.deleted(SAMPLES[0]), SAMPLES[0]], *controllers)
    assert ready(ending.get(Trigger, "orders")).status == "True"
