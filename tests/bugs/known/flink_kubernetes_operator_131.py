"""While the spec is invalid, the status no longer follows the cluster that is still running."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, PermanentError, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/apache/flink-kubernetes-operator/pull/131"
FLINK = {
    "apiVersion": "flink.example.com/v1",
    "kind": "FlinkDeployment",
    "metadata": {"name": "basic"},
    "spec": {"jobManagers": 1},
}
SAMPLES = [FLINK]


class FlinkSpec(Model):
    job_managers: int = Field(default=1, ge=1, le=5)
    high_availability: bool = False


class FlinkStatus(Status):
    job_manager: str = "Missing"


class FlinkDeployment(Resource, group="flink.example.com", version="v1"):
    spec: FlinkSpec
    status: FlinkStatus


def validate(flink: FlinkDeployment) -> None:
    if len(flink.metadata.name) > 63:
        raise PermanentError("the name is too long for a label")
    if flink.spec.job_managers > 1 and not flink.spec.high_availability:
        raise PermanentError("several job managers need high availability")


async def observe(flink: FlinkDeployment, ctx: Context) -> None:
    flink.status.job_manager = "Missing"
    for running in await ctx.children(Deployment):
        flink.status.job_manager = "Ready" if running.status.ready_replicas else "NotReady"
    await ctx.save()


def make(fixed: bool) -> Controller:
    flinks = Controller(FlinkDeployment, owns=[Deployment])

    @flinks.reconcile
    async def reconcile(flink: FlinkDeployment, ctx: Context) -> None:
        if fixed:
            await observe(flink, ctx)
            validate(flink)
        else:
            validate(flink)
            await observe(flink, ctx)
        name = flink.metadata.name
        mode = "kubernetes" if flink.spec.high_availability else "none"
        pod = {"containers": [{"name": "flink", "image": "flink:1.14", "args": [f"--ha={mode}"]}]}
        spec = {
            "replicas": flink.spec.job_managers,
            "selector": {"matchLabels": {"flink": name}},
            "template": {"metadata": {"labels": {"flink": name}}, "spec": pod},
        }
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        ctx.set_condition("Ready", flink.status.job_manager == "Ready", flink.status.job_manager)

    return flinks


def check(*controllers) -> None:
    invalid = FLINK | {"spec": {"jobManagers": 2}}
    ending = testing.simulate([FLINK, invalid, testing.failing(Deployment, "basic")], *controllers)
    assert ending.get(FlinkDeployment, "basic").status.job_manager == "NotReady"
