"""A programmed Gateway's status follows only its listeners, so its addresses go stale."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, testing
from wakeline.kinds import Service

REPORT = "https://github.com/Kong/kong-operator/pull/3771"
PROXY = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "kong-proxy"},
    "spec": {"type": "LoadBalancer", "selector": {"app": "kong"}, "ports": [{"port": 80}]},
}
GATEWAY = {
    "apiVersion": "konghq.com/v1",
    "kind": "Gateway",
    "metadata": {"name": "kong"},
    "spec": {"publishService": "kong-proxy"},
}
SAMPLES = [PROXY, GATEWAY]


class GatewaySpec(Model):
    publish_service: str = Field(pattern=r"^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$")


class GatewayStatus(Status):
    listeners: list[int] = Field(default_factory=list)
    addresses: list[str] = Field(default_factory=list)


class Gateway(Resource, group="konghq.com", version="v1"):
    spec: GatewaySpec
    status: GatewayStatus


def addresses_of(service: Service) -> list[str]:
    balancer = service.status and service.status.load_balancer
    found = [each.ip or each.hostname for each in (balancer and balancer.ingress) or []]
    found += service.spec.external_ips or []
    return sorted(filter(None, found)) or [f"{service.metadata.name}.{service.metadata.namespace}"]


def is_ready(obj) -> bool:
    conditions = obj.status.conditions or []
    return any(each.type == "Ready" and each.status == "True" for each in conditions)


def make(fixed: bool) -> Controller:
    gateways = Controller(Gateway)
    gateways.watches(Service, named_by="spec.publishService")

    @gateways.reconcile
    async def reconcile(gateway: Gateway, ctx: Context) -> None:
        service = await ctx.get(Service, gateway.spec.publish_service)
        if service is None:
            gateway.status.listeners, gateway.status.addresses = [], []
            ctx.set_condition("Ready", False, "ServiceMissing")
            return
        listeners = sorted(each.port for each in service.spec.ports or [])
        if fixed or not is_ready(gateway) or listeners != gateway.status.listeners:
            gateway.status.listeners, gateway.status.addresses = listeners, addresses_of(service)
        ctx.set_condition("Ready", True, "Programmed")

    return gateways


def check(*controllers) -> None:
    moved = PROXY | {"spec": PROXY["spec"] | {"externalIPs": ["192.0.2.7"]}}
    ending = testing.simulate([*SAMPLES, moved], *controllers)
    assert ending.get(Gateway, "kong").status.addresses == ["192.0.2.7"]
