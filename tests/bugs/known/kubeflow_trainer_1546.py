"""The clean-up looks for a label that MPI workers do not have, so they outlive their job."""

from typing import Literal

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Pod

REPORT = "https://github.com/kubeflow/trainer/issues/1546"
SAMPLES = [
    {
        "apiVersion": "training.example.com/v1",
        "kind": "MPIJob",
        "metadata": {"name": "mnist"},
        "spec": {"workers": 2, "cleanPodPolicy": "Running"},
    }
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")
JOB_NAME = "training.example.com/job-name"


class JobSpec(Model, rules=[Rule("self == oldSelf", "a job cannot change")]):
    workers: int = Field(default=1, ge=1, le=8)
    clean_pod_policy: Literal["None", "Running", "All"] = "None"


class JobStatus(Status):
    outcome: Literal["Succeeded", "Failed"] | None = None


class MPIJob(Resource, group="training.example.com", version="v1", rules=[NAME]):
    spec: JobSpec
    status: JobStatus


async def clean_up(job: MPIJob, ctx: Context) -> None:
    """Serves every kind of training job."""
    policy, labels = job.spec.clean_pod_policy, {JOB_NAME: job.metadata.name}
    for pod in await ctx.list(Pod, namespace=job.metadata.namespace, labels=labels):
        is_over = pod.status.phase in ("Succeeded", "Failed")
        is_due = policy == "All" or (policy == "Running" and not is_over)
        if is_due and pod.is_owned_by(job) and not pod.metadata.deletion_timestamp:
            await ctx.delete(pod)


def make(fixed: bool) -> Controller:
    controller = Controller(MPIJob, owns=[Pod])

    def pod_for(job: MPIJob, role: str, restart: str) -> Pod:
        labels = {JOB_NAME if fixed else "mpi-job-name": job.metadata.name}
        spec = {"restartPolicy": restart, "containers": [{"name": "mpi", "image": "horovod:0.20"}]}
        return Pod(metadata=Metadata(name=f"{job.metadata.name}-{role}", labels=labels), spec=spec)

    @controller.reconcile
    async def reconcile(job: MPIJob, ctx: Context) -> None:
        if job.status.outcome is None:
            roles = [f"worker-{index}" for index in range(job.spec.workers)]
            workers = [await ctx.ensure(pod_for(job, role, "Always")) for role in roles]
            started = await ctx.get(Pod, f"{job.metadata.name}-launcher")
            if started or all(each.status.phase == "Running" for each in workers):
                launcher = await ctx.ensure(pod_for(job, "launcher", "Never"))
                if launcher.status.phase in ("Succeeded", "Failed"):
                    job.status.outcome = launcher.status.phase
                    await ctx.save()
        if job.status.outcome:
            await clean_up(job, ctx)

    return controller


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers)
    assert ending.get(MPIJob, "mnist").status.outcome == "Succeeded"
    assert [pod.metadata.name for pod in ending.all(Pod)] == ["mnist-launcher"]
