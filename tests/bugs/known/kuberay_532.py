"""A RayJob writes its own worker count back to its cluster, which undoes the autoscaler's work."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing

REPORT = "https://github.com/ray-project/kuberay/issues/532"
JOB = {
    "apiVersion": "ray.io/v1",
    "kind": "RayJob",
    "metadata": {"name": "sample"},
    "spec": {"image": "rayproject/ray:2.9.0", "workers": 1},
}
SAMPLES = [JOB]


class JobSpec(Model):
    image: str = Field(min_length=1)
    workers: int = Field(default=1, ge=0, le=9)
    autoscaling: bool = False


class RayJob(Resource, group="ray.io", version="v1"):
    spec: JobSpec
    status: Status


class ClusterSpec(Model):
    image: str
    min_replicas: int
    replicas: int | None = None
    """The autoscaler sets this, if there is one."""


class RayCluster(Resource, group="ray.io", version="v1", external=True):
    spec: ClusterSpec


def make(fixed: bool) -> Controller:
    jobs = Controller(RayJob, owns=[RayCluster])

    @jobs.reconcile
    async def reconcile(job: RayJob, ctx: Context) -> None:
        spec = ClusterSpec(image=job.spec.image, min_replicas=job.spec.workers)
        if not (fixed and job.spec.autoscaling):
            spec.replicas = job.spec.workers
        await ctx.ensure(RayCluster(metadata=Metadata(name=job.metadata.name), spec=spec))
        ctx.set_condition("Ready", True, "ClusterRequested")

    return jobs


def check(*controllers) -> None:
    job = JOB | {"spec": JOB["spec"] | {"autoscaling": True}}
    grown = {"image": JOB["spec"]["image"], "minReplicas": 1, "replicas": 4}
    ending = testing.simulate([job, JOB | {"kind": "RayCluster", "spec": grown}], *controllers)
    assert ending.get(RayCluster, "sample").spec.replicas == 4
