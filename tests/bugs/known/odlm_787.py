"""Deleting the original Secret does not reconcile the binding, so its copy stays."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/IBM/operand-deployment-lifecycle-manager/pull/787"
SAMPLES = [
    {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "admin"},
        "stringData": {"password": "opensesame"},
    },
    {
        "apiVersion": "odlm.example.com/v1",
        "kind": "BindInfo",
        "metadata": {"name": "jenkins"},
        "spec": {"secret": "admin"},
    },
]


class BindSpec(Model):
    secret: str = Field(pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=63)


class BindInfo(Resource, group="odlm.example.com", version="v1"):
    spec: BindSpec
    status: Status


def make(fixed: bool) -> Controller:
    bindings = Controller(BindInfo, owns=[Secret])
    bindings.watches(Secret, named_by="spec.secret")

    @bindings.reconcile
    async def share(binding: BindInfo, ctx: Context) -> None:
        original = await ctx.get(Secret, binding.spec.secret)
        if original is None and not fixed and await ctx.children(Secret):
            return  # Stands for the deletion event that the watch dropped.
        if original:
            await ctx.ensure(
                Secret(
                    metadata=Metadata(name=f"{binding.metadata.name}-binding"), data=original.data
                )
            )
        await ctx.prune()
        ctx.set_condition("Ready", original is not None, "Shared" if original else "Waiting")

    return bindings


def check(*controllers) -> None:
    ending = testing.simulate([*SAMPLES, testing.deleted(SAMPLES[0])], *controllers)
    assert ending.get(Secret, "jenkins-binding") is None
