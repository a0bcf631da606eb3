"""A new registration is recorded in the status only if the bindings feature is enabled."""

from typing import Literal

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, Status, query, testing

REPORT = "https://github.com/ngrok/ngrok-operator/pull/493"
SAMPLE = {
    "apiVersion": "ngrok.com/v1",
    "kind": "KubernetesOperator",
    "metadata": {"name": "ngrok"},
    "spec": {"features": ["ingress", "gateway"]},
}
SAMPLES = [SAMPLE]


class OperatorSpec(Model):
    features: list[Literal["ingress", "gateway", "bindings"]] = Field(default_factory=list)


class OperatorStatus(Status):
    uri: str | None = None


class KubernetesOperator(Resource, group="ngrok.com", version="v1"):
    spec: OperatorSpec
    status: OperatorStatus


class Ngrok:
    def __init__(self) -> None:
        self.operators: dict[str, list[str]] = {}

    @query
    async def features(self, uri: str) -> list[str] | None:
        return self.operators.get(uri)

    async def register(self, uri: str, features: list[str]) -> None:
        self.operators[uri] = features

    async def remove(self, uri: str) -> None:
        self.operators.pop(uri, None)

    def inventory(self) -> list[str]:
        return sorted(f"{uri}: {features}" for uri, features in self.operators.items())


def uri_of(operator: KubernetesOperator) -> str:
    return f"/operators/{operator.metadata.namespace}/{operator.metadata.name}"


def make(fixed: bool) -> Controller:
    operators = Controller(KubernetesOperator, services={Ngrok: Ngrok()}, fakes={Ngrok: Ngrok})

    @operators.reconcile
    async def reconcile(operator: KubernetesOperator, ctx: Context) -> None:
        api, uri, wanted = ctx.service(Ngrok), uri_of(operator), sorted(set(operator.spec.features))
        known = await api.features(uri)
        if known != wanted:
            await api.register(uri, wanted)
        if not fixed and known is None and "bindings" not in wanted:
            return
        operator.status.uri = uri
        ctx.set_condition("Ready", True, "Registered")

    @operators.finalize
    async def remove(operator: KubernetesOperator, ctx: Context) -> None:
        await ctx.service(Ngrok).remove(uri_of(operator))

    return operators


def check(*controllers) -> None:
    assert testing.simulate(SAMPLES, *controllers).get(KubernetesOperator, "ngrok").status.uri
