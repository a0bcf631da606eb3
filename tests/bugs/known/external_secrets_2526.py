"""Labels reach an ExternalSecret only when it is created, so a later change of them is lost."""

from typing import Annotated

from kubernetes.client import V1LabelSelector
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import Namespace

REPORT = "https://github.com/external-secrets/external-secrets/pull/2526"
SHOP = {
    "apiVersion": "v1",
    "kind": "Namespace",
    "metadata": {"name": "shop", "labels": {"registry": "private"}},
}
SHARED = {
    "apiVersion": "secrets.example.com/v1",
    "kind": "ClusterExternalSecret",
    "metadata": {"name": "registry"},
    "spec": {
        "namespaceSelector": {"matchLabels": {"registry": "private"}},
        "template": {"remoteKey": "registry/token"},
    },
}
SAMPLES = [SHOP, SHARED]


class ExternalSecretSpec(Model):
    remote_key: str = Field(min_length=1)


class ExternalSecret(Resource, group="secrets.example.com", version="v1"):
    spec: ExternalSecretSpec


class SharedSpec(Model):
    namespace_selector: V1LabelSelector
    template: ExternalSecretSpec
    labels: dict[str, Annotated[str, Field(pattern="^[a-zA-Z0-9]{0,63}$")]] = Field(default={})


class ClusterExternalSecret(Resource, group="secrets.example.com", version="v1", namespaced=False):
    spec: SharedSpec
    status: Status


def make(fixed: bool) -> Controller:
    shares = Controller(ClusterExternalSecret, owns=[ExternalSecret])
    shares.watches(Namespace)

    @shares.reconcile
    async def reconcile(shared: ClusterExternalSecret, ctx: Context) -> None:
        name, refusals = shared.metadata.name, []
        for namespace in await ctx.list(Namespace, selector=shared.spec.namespace_selector):
            if namespace.metadata.deletion_timestamp:
                continue
            place = namespace.metadata.name
            existing = await ctx.get(ExternalSecret, name, namespace=place)
            labels = existing.metadata.labels if existing and not fixed else shared.spec.labels
            metadata = Metadata(name=name, namespace=place, labels=labels)
            try:
                await ctx.ensure(ExternalSecret(metadata=metadata, spec=shared.spec.template))
            except ReconcileError as error:  # One namespace must not hold up the others.
                refusals.append(f"{place}: {error}")
        if refusals:
            raise ReconcileError("; ".join(refusals))
        await ctx.prune()
        ctx.set_condition("Ready", True, "Provisioned")

    return shares


def check(*controllers) -> None:
    labelled = SHARED | {"spec": SHARED["spec"] | {"labels": {"team": "platform"}}}
    (external,) = testing.simulate([*SAMPLES, labelled], *controllers).all(ExternalSecret)
    assert external.metadata.labels.get("team") == "platform"
