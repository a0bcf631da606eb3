"""Only the spec of a Pod template is copied into the Workload, and its metadata is lost."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing

REPORT = "https://github.com/kubernetes-sigs/kueue/pull/10444"


class Template(Model):
    image: str
    annotations: dict[str, str] = Field(default_factory=dict)


class LeaderWorkerSetSpec(Model):
    replicas: int = Field(ge=0, le=9)
    template: Template


class LeaderWorkerSet(Resource, group="kueue.example.com", version="v1"):
    spec: LeaderWorkerSetSpec
    status: Status


class WorkloadSpec(Model):
    template: Template


class Workload(Resource, group="kueue.example.com", version="v1"):
    spec: WorkloadSpec


def manifest(kind: str, name: str, **spec) -> dict:
    version = "kueue.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("LeaderWorkerSet", "serve", replicas=2, template={"image": "server:1"})]


def make(fixed: bool) -> Controller:
    sets = Controller(LeaderWorkerSet, owns=[Workload])

    @sets.reconcile
    async def reconcile(lws: LeaderWorkerSet, ctx: Context) -> None:
        given = lws.spec.template
        template = Template(image=given.image, annotations=given.annotations if fixed else {})
        for index in range(lws.spec.replicas):
            named = Metadata(name=f"{lws.metadata.name}-{index}")
            await ctx.ensure(Workload(metadata=named, spec=WorkloadSpec(template=template)))
        await ctx.prune()

    return sets


def check(*controllers) -> None:
    template = {"image": "server:1", "annotations": {"topology": "rack"}}
    ending = testing.simulate(
        [manifest("LeaderWorkerSet", "serve", replicas=1, template=template)], *controllers
    )
    assert ending.get(Workload, "serve-0").spec.template.annotations == {"topology": "rack"}
