"""The ConfigMap of TLS certificates is only ever created, so later changes never reach it."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/argoproj-labs/argocd-operator/pull/168"
SAMPLES = [
    {
        "apiVersion": "gitops.example.com/v1",
        "kind": "ArgoCD",
        "metadata": {"name": "example"},
        "spec": {},
    }
]
SHORT_NAME = Rule("size(self.metadata.name) <= 50", "the name is too long")
Host = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]*$", max_length=253)]


class ArgoCDSpec(Model):
    admin_enabled: bool = True
    tls_certs: dict[Host, str] = Field(default_factory=dict)
    """The certificate to trust for each Git host."""


class ArgoCD(Resource, group="gitops.example.com", version="v1", rules=[SHORT_NAME]):
    spec: ArgoCDSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(ArgoCD, owns=[ConfigMap])

    @controller.reconcile
    async def reconcile(argo: ArgoCD, ctx: Context) -> None:
        settings = Metadata(name=f"{argo.metadata.name}-settings")
        data = {"admin.enabled": str(argo.spec.admin_enabled).lower()}
        await ctx.ensure(ConfigMap(metadata=settings, data=data))
        certs = Metadata(name=f"{argo.metadata.name}-tls-certs")
        if fixed or await ctx.get(ConfigMap, certs.name) is None:
            await ctx.ensure(ConfigMap(metadata=certs, data=argo.spec.tls_certs))
        ctx.set_condition("Ready", True, "Configured")

    return controller


def check(*controllers) -> None:
    certs = {"git.example.com": "a certificate"}
    ending = testing.simulate([*SAMPLES, SAMPLES[0] | {"spec": {"tlsCerts": certs}}], *controllers)
    assert ending.get(ConfigMap, "example-tls-certs").data == certs
