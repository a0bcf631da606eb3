"""An inactive revision removes the lock entry by source alone, and so fights the active one."""

from typing import Annotated, Literal

from pydantic import Field

from wakeline import Context, Controller, Matching, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/crossplane/crossplane/issues/3295"
SAMPLES = [
    {
        "apiVersion": "pkg.example.com/v1",
        "kind": "Revision",
        "metadata": {"name": "dns-1"},
        "spec": {"source": "provider-dns", "version": "v1"},
    }
]


class RevisionSpec(Model):
    source: Annotated[str, Rule("self == oldSelf", "it cannot change")] = Field(
        pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=63
    )
    version: str = Field(min_length=1)
    desired_state: Literal["Active", "Inactive"] = "Active"


class Revision(Resource, group="pkg.example.com", version="v1"):
    spec: RevisionSpec
    status: Status


def of_that_source(entry: ConfigMap) -> Matching:
    return Matching(fields={"spec.source": entry.metadata.name.removeprefix("lock-")})


def make(fixed: bool) -> Controller:
    controller = Controller(Revision, owns=[ConfigMap])
    controller.watches(ConfigMap, of_that_source)

    @controller.reconcile
    async def reconcile(revision: Revision, ctx: Context) -> None:
        spec, named = revision.spec, Metadata(name=f"lock-{revision.spec.source}")
        if spec.desired_state == "Active":
            await ctx.ensure(ConfigMap(metadata=named, data={"version": spec.version}))
        else:
            entry = await ctx.get(ConfigMap, named.name)
            if entry and (not fixed or entry.is_owned_by(revision)):
                await ctx.delete(entry)
        ctx.set_condition("Ready", True, spec.desired_state)

    return controller


def check(*controllers) -> None:
    first = SAMPLES[0]
    retired = first | {"spec": first["spec"] | {"desiredState": "Inactive"}}
    second = first | {"metadata": {"name": "dns-2"}, "spec": first["spec"] | {"version": "v2"}}
    entry = testing.simulate([first, retired, second], *controllers).get(
        ConfigMap, "lock-provider-dns"
    )
    assert entry and entry.data == {"version": "v2"}
