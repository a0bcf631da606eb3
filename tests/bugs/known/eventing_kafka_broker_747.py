"""A Trigger carries on when its Broker is not ready, and a later error hides the real reason."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/knative-extensions/eventing-kafka-broker/pull/747"


class BrokerSpec(Model):
    servers: list[str] = Field(default_factory=list)


class Broker(Resource, group="kafka.example.com", version="v1"):
    spec: BrokerSpec
    status: Status


class TriggerSpec(Model):
    broker: str = Field(pattern="^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")


class Trigger(Resource, group="kafka.example.com", version="v1"):
    spec: TriggerSpec
    status: Status


def manifest(kind: str, name: str, **spec) -> dict:
    version = "kafka.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [
    manifest("Broker", "default", servers=["kafka:9092"]),
    manifest("Trigger", "orders", broker="default"),
]


def ready(obj):
    return next((each for each in obj.status.conditions if each.type == "Ready"), None)


def make(fixed: bool) -> list[Controller]:
    brokers, triggers = Controller(Broker, owns=[ConfigMap]), Controller(Trigger)
    triggers.watches(Broker, named_by="spec.broker")
    triggers.watches(ConfigMap, named_by="spec.broker")

    @brokers.reconcile
    async def publish(broker: Broker, ctx: Context) -> None:
        if servers := ",".join(broker.spec.servers):
            named = Metadata(name=broker.metadata.name)
            await ctx.ensure(ConfigMap(metadata=named, data={"servers": servers}))
        await ctx.prune()
        ctx.set_condition("Ready", bool(servers), "Published" if servers else "NoServers")

    @triggers.reconcile
    async def subscribe(trigger: Trigger, ctx: Context) -> None:
        broker = await ctx.get(Broker, trigger.spec.broker)
        condition = broker and ready(broker)
        if not condition or condition.status != "True":
            ctx.set_condition("Ready", False, "BrokerNotReady" if broker else "BrokerMissing")
            if fixed or not broker:
                return
        is_known = await ctx.get(ConfigMap, trigger.spec.broker) is not None
        ctx.set_condition("Ready", is_known, "Subscribed" if is_known else "NotInDataPlane")

    return [brokers, triggers]


def check(*controllers) -> None:
    ending = testing.simulate([manifest("Broker", "default", servers=[]), SAMPLES[1]], *controllers)
    assert ready(ending.get(Trigger, "orders")).reason == "BrokerNotReady"
