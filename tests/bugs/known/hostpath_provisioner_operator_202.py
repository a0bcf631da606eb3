"""The failure is marked on the object but never written, so it still looks available."""

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/kubevirt/hostpath-provisioner-operator/pull/202"
SAMPLES = [
    {
        "apiVersion": "hpp.example.com/v1",
        "kind": "Provisioner",
        "metadata": {"name": "local"},
        "spec": {"path": "/var/volumes"},
    }
]


class ProvisionerSpec(Model):
    path: str


class Provisioner(Resource, group="hpp.example.com", version="v1"):
    spec: ProvisionerSpec
    status: Status


def make(fixed: bool) -> Controller:
    provisioners = Controller(Provisioner, owns=[ConfigMap])

    @provisioners.reconcile
    async def reconcile(provisioner: Provisioner, ctx: Context) -> None:
        if not provisioner.spec.path.startswith("/"):
            ctx.set_condition("Available", False, "BadPath")
            if fixed:
                await ctx.save()
            raise ReconcileError("the path must be absolute")
        await ctx.ensure(
            ConfigMap(
                metadata=Metadata(name=provisioner.metadata.name),
                data={"path": provisioner.spec.path},
            )
        )
        ctx.set_condition("Available", True, "Deployed")

    return provisioners


def check(*controllers) -> None:
    ending = testing.simulate([*SAMPLES, SAMPLES[0] | {"spec": {"path": "volumes"}}], *controllers)
    assert any(
        each.reason == "BadPath" for each in ending.get(Provisioner, "local").status.conditions
    )
