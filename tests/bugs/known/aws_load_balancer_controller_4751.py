"""With no load balancer to build, the reconcile cleans up and then goes on to deploy one."""

from typing import Literal

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, testing

REPORT = "https://github.com/kubernetes-sigs/aws-load-balancer-controller/pull/4751"
SAMPLES = [
    {
        "apiVersion": "elb.example.com/v1",
        "kind": "Frontend",
        "metadata": {"name": "shop"},
        "spec": {"type": "LoadBalancer", "port": 80},
    }
]


class FrontendSpec(Model):
    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] = "ClusterIP"
    port: int = Field(ge=1, le=65535)


class FrontendStatus(Status):
    hostname: str | None = None


class Frontend(Resource, group="elb.example.com", version="v1"):
    spec: FrontendSpec
    status: FrontendStatus


class Cloud:
    async def deploy(self, key: str, port: int) -> str: ...
    async def remove(self, key: str) -> None: ...


class FakeCloud:
    def __init__(self) -> None:
        self.ports: dict[str, int] = {}

    async def deploy(self, key: str, port: int) -> str:
        self.ports[key] = port
        return f"{key}.elb.example.com"

    async def remove(self, key: str) -> None:
        self.ports.pop(key, None)

    def inventory(self) -> list[str]:
        return sorted(f"{key} {port}" for key, port in self.ports.items())


def make(fixed: bool) -> Controller:
    controller = Controller(Frontend, services={Cloud: Cloud()}, fakes={Cloud: FakeCloud})

    @controller.reconcile
    async def reconcile(front: Frontend, ctx: Context) -> None:
        cloud, key = ctx.service(Cloud), f"{front.metadata.name}.{front.metadata.namespace}"
        balancer = front.spec if front.spec.type == "LoadBalancer" else None
        ctx.set_condition("Ready", True, "Reconciled")
        if balancer is None:
            await cloud.remove(key)
            front.status.hostname = None
            if fixed:
                return
        front.status.hostname = await cloud.deploy(key, balancer.port)

    @controller.finalize
    async def finalize(front: Frontend, ctx: Context) -> None:
        await ctx.service(Cloud).remove(f"{front.metadata.name}.{front.metadata.namespace}")

    return controller


def check(*controllers) -> None:
    inside = SAMPLES[0] | {"spec": {"type": "ClusterIP", "port": 80}}
    ending = testing.simulate([*SAMPLES, inside], *controllers)
    assert ending.get(Frontend, "shop").status.hostname is None
