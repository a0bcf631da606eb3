"""A Subscription always gets its Broker's delivery options, even if the Trigger has its own."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing

REPORT = "https://github.com/knative/eventing/pull/5267"


class Delivery(Model):
    retry: int = Field(default=0, ge=0, le=100)


class BrokerSpec(Model):
    delivery: Delivery | None = None


class Broker(Resource, group="eventing.example.com", version="v1"):
    spec: BrokerSpec
    status: Status


class TriggerSpec(Model):
    broker: str = Field(pattern="^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
    subscriber: str
    delivery: Delivery | None = None


class Trigger(Resource, group="eventing.example.com", version="v1"):
    spec: TriggerSpec
    status: Status


class SubscriptionSpec(Model):
    subscriber: str
    delivery: Delivery


class Subscription(Resource, group="eventing.example.com", version="v1"):
    spec: SubscriptionSpec


def manifest(kind: str, name: str, **spec) -> dict:
    version = "eventing.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [
    manifest("Broker", "default"),
    manifest("Trigger", "orders", broker="default", subscriber="http://shop"),
]


def make(fixed: bool) -> Controller:
    triggers = Controller(Trigger, owns=[Subscription])
    triggers.watches(Broker, named_by="spec.broker")

    @triggers.reconcile
    async def reconcile(trigger: Trigger, ctx: Context) -> None:
        broker = await ctx.get(Broker, trigger.spec.broker)
        if broker:
            own = trigger.spec.delivery if fixed else None
            delivery = Delivery(retry=(own or broker.spec.delivery or Delivery()).retry)
            spec = SubscriptionSpec(subscriber=trigger.spec.subscriber, delivery=delivery)
            await ctx.ensure(Subscription(metadata=Metadata(name=trigger.metadata.name), spec=spec))
        await ctx.prune()
        ctx.set_condition("Ready", bool(broker), "Subscribed" if broker else "BrokerMissing")

    return triggers


def check(*controllers) -> None:
    edited = SAMPLES[1] | {"spec": SAMPLES[1]["spec"] | {"delivery": {"retry": 5}}}
    ending = testing.simulate([*SAMPLES, edited], *controllers)
    assert ending.get(Subscription, "orders").spec.delivery.retry == 5
