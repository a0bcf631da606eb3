"""Attachments are watched by their owner but have none, so a deleted one is not made again."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import Namespace

REPORT = "https://github.com/k8snetworkplumbingwg/sriov-network-operator/pull/4"
HOME = "sriov-system"
SAMPLES = [
    {
        "apiVersion": "sriov.example.com/v1",
        "kind": "SriovNetwork",
        "metadata": {"name": "fast", "namespace": HOME},
        "spec": {"networkNamespace": "default", "vlan": 100},
    }
]
MADE_BY = "sriov.example.com/network"
Attachment = Resource.untyped("k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition")


class NetworkSpec(Model):
    network_namespace: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")
    vlan: int = Field(default=0, ge=0, le=4094)


class SriovNetwork(Resource, group="sriov.example.com", version="v1"):
    spec: NetworkSpec
    status: Status


def is_ours(attachment: Resource) -> bool:
    return MADE_BY in attachment.metadata.annotations


async def remove(network: SriovNetwork, ctx: Context, keep: str | None = None) -> None:
    for each in await ctx.list(
        Attachment, fields={"metadata.name": network.metadata.name}, fresh=True
    ):
        if is_ours(each) and each.metadata.namespace != keep:
            await ctx.delete(each)


def make(fixed: bool) -> Controller:
    # An attachment is in another namespace, so it cannot have an owner reference.
    controller = Controller(SriovNetwork, writes=[Attachment])
    controller.watches(Namespace, updates=False)
    if fixed:
        controller.watches(Attachment, lambda each: [(HOME, each.metadata.name)])
    else:
        controller.watches(
            Attachment, lambda each: [o.name for o in each.metadata.owner_references]
        )

    @controller.reconcile
    async def reconcile(network: SriovNetwork, ctx: Context) -> None:
        name, target = network.metadata.name, network.spec.network_namespace
        if network.metadata.namespace != HOME:
            raise ReconcileError(f"a network must be in the namespace {HOME}")
        await remove(network, ctx, keep=target)
        namespace = await ctx.get(Namespace, target)
        if namespace is None or namespace.metadata.deletion_timestamp:
            raise ReconcileError(f"there is no namespace {target}")
        named = Metadata(name=name, namespace=target, annotations={MADE_BY: name})
        config = f'{{"type": "sriov", "vlan": {network.spec.vlan}}}'
        await ctx.ensure(Attachment(metadata=named, spec={"config": config}))
        ctx.set_condition("Ready", True, "Rendered")

    @controller.finalize
    async def finalize(network: SriovNetwork, ctx: Context) -> None:
        if network.metadata.namespace == HOME:
            await remove(network, ctx)

    return controller


def check(*controllers) -> None:
    kind = {"apiVersion": "k8s.cni.cncf.io/v1", "kind": "NetworkAttachmentDefinition"}
    deletion = testing.deleted(kind | {"metadata": {"name": "fast"}})
    assert testing.simulate([*SAMPLES, deletion], *controllers).get(Attachment, "fast")
