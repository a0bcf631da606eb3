"""A passing Konnect outage is taken for an invalid reference, and the data plane is deleted."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, query, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/Kong/kong-operator/pull/3463"
SAMPLES = [
    {
        "apiVersion": "konghq.com/v1",
        "kind": "Gateway",
        "metadata": {"name": "kong"},
        "spec": {"controlPlane": "demo", "image": "kong:3.9"},
    }
]


class GatewaySpec(Model):
    control_plane: str = Field(min_length=1)
    image: str = Field(pattern=r"^\S+$")


class Gateway(Resource, group="konghq.com", version="v1"):
    spec: GatewaySpec
    status: Status


class Konnect:
    @query
    async def exists(self, control_plane: str) -> bool: ...


class FakeKonnect:
    def exists(self, control_plane: str) -> bool:
        return control_plane in self.inventory()

    def inventory(self) -> list[str]:
        return ["demo", "staging"]


def deployment(name: str, image: str) -> Deployment:
    labels, pod = {"app": name}, {"containers": [{"name": "main", "image": image}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    return Deployment(metadata=Metadata(name=name), spec=spec)


def rolled_out(child: Deployment) -> bool:
    status = child.status
    counts = {status.replicas, status.updated_replicas, status.ready_replicas}
    return status.observed_generation == child.metadata.generation and counts == {2}


def make(fixed: bool) -> Controller:
    services, fakes = {Konnect: Konnect()}, {Konnect: FakeKonnect}
    gateways = Controller(Gateway, owns=[Deployment], services=services, fakes=fakes)

    @gateways.reconcile
    async def reconcile(gateway: Gateway, ctx: Context) -> Poll:
        try:
            valid = await ctx.service(Konnect).exists(gateway.spec.control_plane)
        except Exception as error:
            ctx.log(f"Konnect did not answer: {error}")
            valid = False
        ready = False
        if valid or fixed:
            plane = await ctx.ensure(deployment(gateway.metadata.name, gateway.spec.image))
            ready = valid and rolled_out(plane)
        else:
            for plane in await ctx.children(Deployment):
                await ctx.delete(plane)
        reason = "Programmed" if ready else "Pending" if valid else "ControlPlaneNotProgrammed"
        ctx.set_condition("Ready", ready, reason)
        return Poll(after=60)

    return gateways


def check(*controllers) -> None:
    answers = iter([True] * 10)

    def exists(control_plane: str) -> bool:
        if not next(answers, False):
            raise ConnectionError("503 Service Unavailable")
        return True

    failing = controllers[0].using(fakes={Konnect: testing.stub(Konnect, exists=exists)})
    assert testing.simulate(SAMPLES, failing, until="20m").get(Deployment, "kong") is not None
