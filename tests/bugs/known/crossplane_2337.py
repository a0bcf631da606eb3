"""An inactive revision creates its missing objects, which the active one then cannot take."""

from typing import Annotated, Literal

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/crossplane/crossplane/pull/2337"
SAMPLES = [
    {
        "apiVersion": "pkg.example.com/v1",
        "kind": "Revision",
        "metadata": {"name": "dns-1"},
        "spec": {"version": "v1", "definitions": ["zones", "records"]},
    }
]
Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=63)]


class RevisionSpec(Model):
    version: str = Field(min_length=1)
    definitions: list[Name]
    """The objects that the package installs."""
    desired_state: Literal["Active", "Inactive"] = "Active"


class Revision(Resource, group="pkg.example.com", version="v1"):
    spec: RevisionSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(Revision, owns=[ConfigMap])

    @controller.reconcile
    async def reconcile(revision: Revision, ctx: Context) -> None:
        spec, refusals = revision.spec, []
        wanted = set(spec.definitions) if spec.desired_state == "Active" else set()
        for child in await ctx.children(ConfigMap):
            if child.metadata.name not in spec.definitions:
                await ctx.delete(child)  # Even if another definition is refused below.
        for name in sorted(set(spec.definitions)):
            definition = ConfigMap(metadata=Metadata(name=name), data={"version": spec.version})
            if name in wanted:
                try:
                    await ctx.ensure(definition)
                except ReconcileError as error:
                    refusals.append(str(error))
            elif not fixed and await ctx.get(ConfigMap, name) is None:
                await ctx.create(definition)
        if refusals:
            raise ReconcileError("; ".join(refusals))
        await ctx.prune()
        ctx.set_condition("Ready", True, spec.desired_state)

    return controller


def check(*controllers) -> None:
    first = SAMPLES[0]
    retired = first | {"spec": first["spec"] | {"desiredState": "Inactive"}}
    second = first | {"metadata": {"name": "dns-2"}, "spec": first["spec"] | {"version": "v2"}}
    ending = testing.simulate([first, retired, second], *controllers)
    assert ending.get(ConfigMap, "zones").data == {"version": "v2"}
