"""A new target empties the old one first, so a source that cannot be read leaves no CA anywhere."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import ConfigMap, Namespace

REPORT = "https://github.com/cert-manager/trust-manager/issues/100"
CA = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "root-ca", "namespace": "trust"},
    "data": {"ca.crt": "the root certificate"},
}
BUNDLE = {"apiVersion": "trust.cert-manager.io/v1", "kind": "Bundle", "metadata": {"name": "roots"}}
SAMPLES = [CA, BUNDLE | {"spec": {"source": "root-ca", "targetKey": "bundle.pem"}}]


class BundleSpec(Model):
    source: str = Field(pattern="^[a-z]([a-z0-9-]*[a-z0-9])?$")
    target_key: str = Field(pattern="^[a-z][a-z0-9.]{0,62}$")


class BundleStatus(Status):
    target_key: str | None = None


class Bundle(Resource, group="trust.cert-manager.io", version="v1", namespaced=False):
    spec: BundleSpec
    status: BundleStatus


async def distribute(bundle: Bundle, data: dict[str, str], ctx: Context) -> None:
    refusals = []
    for namespace in await ctx.list(Namespace):
        if not namespace.metadata.deletion_timestamp:
            place = Metadata(name=bundle.metadata.name, namespace=namespace.metadata.name)
            try:
                await ctx.ensure(ConfigMap(metadata=place, data=data))
            except ReconcileError as error:  # One namespace must not hold up the others.
                refusals.append(f"{place.namespace}: {error}")
    if refusals:
        raise ReconcileError("; ".join(refusals))


def make(fixed: bool) -> Controller:
    bundles = Controller(Bundle, owns=[ConfigMap])
    bundles.watches(ConfigMap)
    bundles.watches(Namespace)

    @bundles.reconcile
    async def reconcile(bundle: Bundle, ctx: Context) -> None:
        if not fixed and bundle.status.target_key not in (None, bundle.spec.target_key):
            await distribute(bundle, {}, ctx)
            bundle.status.target_key = bundle.spec.target_key
            await ctx.save()
        source = await ctx.get(ConfigMap, bundle.spec.source, namespace="trust")
        if not (source and source.data and source.data.get("ca.crt")):
            raise ReconcileError(f"trust/{bundle.spec.source} has no ca.crt")
        await distribute(bundle, {bundle.spec.target_key: source.data["ca.crt"]}, ctx)
        bundle.status.target_key = bundle.spec.target_key
        ctx.set_condition("Ready", True, "Synced")

    return bundles


def check(*controllers) -> None:
    edited = BUNDLE | {"spec": {"source": "misspelt", "targetKey": "roots.pem"}}
    ending = testing.simulate([*SAMPLES, edited], *controllers)
    assert ending.get(ConfigMap, "roots", namespace="default").data
