"""The broker's path prefix is left out of its URL, so no queue can be declared there."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Rule, Status, testing

REPORT = "https://github.com/rabbitmq/messaging-topology-operator/issues/287"
API = {"apiVersion": "rabbitmq.example.com/v1"}
SAMPLES = [
    API | {"kind": "Broker", "metadata": {"name": "rabbit"}, "spec": {}},
    API | {"kind": "Queue", "metadata": {"name": "orders"}, "spec": {"broker": "rabbit"}},
]


class BrokerSpec(Model):
    path_prefix: str = Field(default="", pattern=r"^(/[a-z]+)*$")


class Broker(Resource, group="rabbitmq.example.com", version="v1"):
    spec: BrokerSpec


class QueueSpec(Model, rules=[Rule("self.broker == oldSelf.broker", "a queue cannot move")]):
    broker: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")


class Queue(Resource, group="rabbitmq.example.com", version="v1"):
    spec: QueueSpec
    status: Status


class Management:
    async def set_queue(self, host: str, path: str, present: bool) -> None: ...


class FakeManagement:
    def __init__(self) -> None:
        self.queues: set[tuple[str, str]] = set()

    async def set_queue(self, host: str, path: str, present: bool) -> None:
        (self.queues.add if present else self.queues.discard)((host, path.rpartition("/")[2]))

    def inventory(self) -> list[tuple[str, str]]:
        return sorted(self.queues)


def make(fixed: bool) -> Controller:
    outside = {"services": {Management: Management()}, "fakes": {Management: FakeManagement}}
    controller = Controller(Queue, **outside)
    controller.watches(Broker, named_by="spec.broker")

    async def send(queue: Queue, broker: Broker | None, present: bool, ctx: Context) -> None:
        served = broker.spec.path_prefix if broker else ""
        path = f"{served if fixed else ''}/api/queues/{queue.metadata.name}"
        if not path.startswith(f"{served}/api/queues/"):  # Stands in for the broker's router.
            raise LookupError(f"404 for {path}")
        host = f"{queue.spec.broker}.{queue.metadata.namespace}.svc"
        await ctx.service(Management).set_queue(host, path, present)

    @controller.reconcile
    async def reconcile(queue: Queue, ctx: Context) -> Poll:
        if broker := await ctx.get(Broker, queue.spec.broker):
            await send(queue, broker, True, ctx)
        ctx.set_condition("Ready", broker is not None, "Declared" if broker else "BrokerMissing")
        return Poll(after=300)

    @controller.finalize
    async def finalize(queue: Queue, ctx: Context) -> None:
        await send(queue, await ctx.get(Broker, queue.spec.broker), False, ctx)

    return controller


def check(*controllers) -> None:
    steps = [SAMPLES[0] | {"spec": {"pathPrefix": "/rabbit"}}, SAMPLES[1]]
    ending = testing.simulate(steps, *controllers, allow_failure=True)
    assert ending.fakes[Management].inventory() == [("rabbit.default.svc", "orders")]
