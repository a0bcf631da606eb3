"""A job that is edited while suspended resumes with its launcher's old template."""

from typing import Literal

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Deployment, Job

REPORT = "https://github.com/kubeflow/mpi-operator/issues/687"
SAMPLES = [
    {
        "apiVersion": "mpi.example.com/v1",
        "kind": "MPIJob",
        "metadata": {"name": "pi"},
        "spec": {"workers": 2},
    }
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")
FROZEN = Rule("oldSelf.suspend || self.pool == oldSelf.pool", "suspend the job to move it")


class JobSpec(Model, rules=[FROZEN]):
    workers: int = Field(default=1, ge=1, le=8)
    suspend: bool = False
    pool: str = Field(default="general", pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")
    """The node pool to run in."""


class JobStatus(Status):
    outcome: Literal["Complete", "Failed"] | None = None


class MPIJob(Resource, group="mpi.example.com", version="v1", rules=[NAME]):
    spec: JobSpec
    status: JobStatus


def outcome_of(launcher: Job) -> str | None:
    held = {each.type for each in launcher.status.conditions or [] if each.status == "True"}
    return min(held & {"Complete", "Failed"}, default=None)


def make(fixed: bool) -> Controller:
    controller = Controller(MPIJob, owns=[Job, Deployment])

    @controller.reconcile
    async def reconcile(job: MPIJob, ctx: Context) -> None:
        named, labels = Metadata(name=job.metadata.name), {"mpi-worker": job.metadata.name}
        nodes = {"pool": job.spec.pool}
        pod = {"nodeSelector": nodes, "containers": [{"name": "mpi", "image": "mpi-pi:1"}]}
        launcher = next(iter(await ctx.children(Job)), None)
        if launcher and not job.status.outcome:
            job.status.outcome = outcome_of(launcher)
        count = 0 if job.spec.suspend or job.status.outcome else job.spec.workers
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": count, "selector": {"matchLabels": labels}, "template": template}
        await ctx.ensure(Deployment(metadata=named, spec=spec))
        if job.status.outcome:
            return
        placed = launcher.spec.template.spec.node_selector if launcher else nodes
        if fixed and placed != nodes:
            await ctx.delete(launcher)  # The next reconcile makes a new one.
            return
        template = {"spec": pod | {"restartPolicy": "Never", "nodeSelector": placed}}
        spec = {"suspend": job.spec.suspend, "template": template}
        await ctx.ensure(Job(metadata=named, spec=spec))

    return controller


def check(*controllers) -> None:
    specs = {"suspend": True}, {"suspend": True, "pool": "gpu"}, {"suspend": False, "pool": "gpu"}
    ending = testing.simulate([SAMPLES[0] | {"spec": each} for each in specs], *controllers)
    assert ending.get(MPIJob, "pi").status.outcome == "Complete"
    assert ending.get(Job, "pi").spec.template.spec.node_selector == {"pool": "gpu"}
