"""A consumer that the server has lost is not made again, since its generation is not new."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/nats-io/nack/issues/167"
SAMPLES = [
    {
        "apiVersion": "jetstream.nats.io/v1beta2",
        "kind": "Consumer",
        "metadata": {"name": "pull"},
        "spec": {"filterSubject": "orders.received"},
    }
]


class ConsumerSpec(Model):
    filter_subject: str = Field(min_length=1)


class Consumer(Resource, group="jetstream.nats.io", version="v1beta2"):
    spec: ConsumerSpec
    status: Status


class JetStream:
    @query
    async def subject(self, name: str) -> str | None: ...
    async def put(self, name: str, subject: str) -> None: ...
    async def remove(self, name: str) -> None: ...


class FakeJetStream:
    def __init__(self) -> None:
        self.consumers: dict[str, str] = {}

    def subject(self, name: str) -> str | None:
        return self.consumers.get(name)

    def put(self, name: str, subject: str) -> None:
        self.consumers[name] = subject

    def remove(self, name: str) -> None:
        self.consumers.pop(name, None)

    def inventory(self) -> dict[str, str]:
        return dict(self.consumers)


def key(obj: Resource) -> str:
    return f"{obj.metadata.namespace}/{obj.metadata.name}"


def make(fixed: bool) -> Controller:
    consumers = Controller(
        Consumer, services={JetStream: JetStream()}, fakes={JetStream: FakeJetStream}
    )

    @consumers.reconcile
    async def reconcile(consumer: Consumer, ctx: Context) -> Poll:
        server, wanted = ctx.service(JetStream), consumer.spec.filter_subject
        differs = await server.subject(key(consumer)) != wanted
        is_new = consumer.status.observed_generation != consumer.metadata.generation
        if differs and (fixed or is_new):
            await server.put(key(consumer), wanted)
        ctx.set_condition("Ready", True, "Created")
        return Poll(after=60)

    @consumers.finalize
    async def remove(consumer: Consumer, ctx: Context) -> None:
        await ctx.service(JetStream).remove(key(consumer))

    return consumers


def check(*controllers) -> None:
    class LosesTheFirst(FakeJetStream):
        has_lost = False

        def put(self, name: str, subject: str) -> None:
            if self.has_lost:
                super().put(name, subject)
            self.has_lost = True

    ending = testing.simulate(SAMPLES, controllers[0].using(fakes={JetStream: LosesTheFirst}))
    assert ending.fakes[JetStream].inventory()
