"""A ScaledObject reports Ready although one of its triggers cannot be read."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/kedacore/keda/pull/2604"
SAMPLES = [
    {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": "worker"},
        "spec": {"triggers": [{"host": "amqp://rabbitmq", "queue": "orders"}]},
    }
]


class Trigger(Model):
    host: str = Field(min_length=1)
    queue: str = Field(min_length=1)


class ScaledObjectSpec(Model):
    triggers: list[Trigger] = Field(min_length=1, max_length=8)


class ScaledObject(Resource, group="keda.sh", version="v1alpha1"):
    spec: ScaledObjectSpec
    status: Status


class Queues:
    @query
    async def length(self, host: str, queue: str) -> int: ...


class FakeQueues:
    async def length(self, host: str, queue: str) -> int:
        if not host.startswith("amqp://"):
            raise ConnectionError(f"cannot reach {host}")
        return 3

    def inventory(self) -> list[str]:
        return []


def make(fixed: bool) -> Controller:
    controller = Controller(ScaledObject, services={Queues: Queues()}, fakes={Queues: FakeQueues})

    @controller.reconcile
    async def reconcile(scaled: ScaledObject, ctx: Context) -> Poll:
        waiting, errors = 0, []
        for trigger in scaled.spec.triggers:
            try:
                waiting += await ctx.service(Queues).length(trigger.host, trigger.queue)
            except ConnectionError as error:  # The other triggers still count.
                errors.append(str(error))
        ctx.set_condition("Active", waiting > 0, "Messages" if waiting else "Idle")
        if fixed and errors:
            ctx.set_condition("Ready", False, "TriggerError", "; ".join(errors))
        else:
            ctx.set_condition("Ready", True, "ScaledObjectReady")
        return Poll(after=30)

    return controller


def check(*controllers) -> None:
    triggers = [*SAMPLES[0]["spec"]["triggers"], {"host": "nowhere", "queue": "mail"}]
    ending = testing.simulate([SAMPLES[0] | {"spec": {"triggers": triggers}}], *controllers)
    conditions = ending.get(ScaledObject, "worker").status.conditions
    assert any(each.reason == "TriggerError" for each in conditions)
