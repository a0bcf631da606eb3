"""A load balancer's address is demanded of every gateway, so one of another type fails for ever."""

from typing import Literal

from kubernetes import client

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import Service

REPORT = "https://github.com/banzaicloud/istio-operator/issues/266"
MESH = {"apiVersion": "mesh.example.com/v1", "kind": "Mesh", "metadata": {"name": "main"}}
SAMPLES = [MESH | {"spec": {"gatewayType": "LoadBalancer"}}]


class MeshSpec(Model):
    gateway_type: Literal["LoadBalancer", "NodePort", "ClusterIP"] = "LoadBalancer"


class MeshStatus(Status):
    gateway_address: str | None = None


class Mesh(Resource, group="mesh.example.com", version="v1"):
    spec: MeshSpec
    status: MeshStatus


def balancer_address(service: Service) -> str | None:
    balancer = service.status.load_balancer if service.status else None
    return balancer.ingress[0].hostname if balancer and balancer.ingress else None


def cloud() -> Controller:
    """Stand in for the cloud's controller, since a simulation has no load balancers."""
    balancers = Controller(Service, name="cloud")

    @balancers.reconcile
    async def assign(service: Service, ctx: Context) -> None:
        host = f"{service.metadata.name}.{service.metadata.namespace}.lb.example.com"
        wanted = host if service.spec.type == "LoadBalancer" else None
        if balancer_address(service) != wanted:
            ingress = [client.V1LoadBalancerIngress(hostname=host)] if wanted else None
            service.status.load_balancer = client.V1LoadBalancerStatus(ingress=ingress)

    return balancers


def make(fixed: bool) -> list[Controller]:
    meshes = Controller(Mesh, owns=[Service])

    @meshes.reconcile
    async def reconcile(mesh: Mesh, ctx: Context) -> None:
        name, kind = f"{mesh.metadata.name}-gateway", mesh.spec.gateway_type
        ports = [client.V1ServicePort(port=80)]
        spec = client.V1ServiceSpec(type=kind, selector={"gateway": name}, ports=ports)
        service = await ctx.ensure(Service(metadata=Metadata(name=name), spec=spec))
        if fixed and kind != "LoadBalancer":
            address = f"{name}.{mesh.metadata.namespace}.svc"
        elif not (address := balancer_address(service)):
            raise ReconcileError("the gateway has no address")
        mesh.status.gateway_address = address
        ctx.set_condition("Ready", True, "Available")

    return [meshes, cloud()]


def check(*controllers) -> None:
    ending = testing.simulate([MESH | {"spec": {"gatewayType": "NodePort"}}], *controllers)
    assert [each.reason for each in ending.get(Mesh, "main").status.conditions] == ["Available"]
