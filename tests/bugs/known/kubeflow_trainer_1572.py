"""A Pod that the system fails, as by an eviction, fails the job despite its restart policy."""

from typing import Literal

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Pod

REPORT = "https://github.com/kubeflow/trainer/pull/1572"
IMAGE = r"^[a-z][a-z0-9/-]*(:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?)?$"
SAMPLES = [
    {
        "apiVersion": "kubeflow.org/v1",
        "kind": "PyTorchJob",
        "metadata": {"name": "mnist"},
        "spec": {"image": "mnist:1", "workers": 2, "restartPolicy": "OnFailure"},
    }
]


class JobSpec(Model, rules=[Rule("self == oldSelf", "a job cannot change")]):
    image: str = Field(pattern=IMAGE)
    workers: int = Field(default=1, ge=1, le=4)
    restart_policy: Literal["Always", "OnFailure", "Never"] = "OnFailure"


class JobStatus(Status):
    phase: str = "Running"


class PyTorchJob(Resource, group="kubeflow.org", version="v1"):
    spec: JobSpec
    status: JobStatus


def make(fixed: bool) -> Controller:
    controller = Controller(PyTorchJob, owns=[Pod])

    @controller.reconcile
    async def reconcile(job: PyTorchJob, ctx: Context) -> None:
        if job.status.phase == "Running":
            policy, phases = job.spec.restart_policy, set()
            spec = {"restartPolicy": policy, "containers": [{"name": "a", "image": job.spec.image}]}
            for index in range(job.spec.workers):
                named = Metadata(name=f"{job.metadata.name}-worker-{index}")
                pod = await ctx.ensure(Pod(metadata=named, spec=spec))
                if pod.metadata.deletion_timestamp:
                    phases.add("Restarting")
                elif fixed and pod.status.phase == "Failed" and policy != "Never":
                    await ctx.delete(pod)
                    phases.add("Restarting")
                else:
                    phases.add(pod.status.phase)
            if "Failed" in phases:
                job.status.phase = "Failed"
            elif phases == {"Succeeded"}:
                job.status.phase = "Succeeded"
        ctx.set_condition("Ready", job.status.phase != "Failed", job.status.phase)

    return controller


def check(*controllers) -> None:
    job = SAMPLES[0] | {"spec": SAMPLES[0]["spec"] | {"restartPolicy": "Always"}}
    evicted = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "mnist-worker-0"},
        "spec": {"restartPolicy": "Always", "containers": [{"name": "a", "image": "mnist:1"}]},
        "status": {"phase": "Failed", "reason": "Evicted"},
    }
    ending = testing.simulate([job, evicted], *controllers)
    assert ending.get(PyTorchJob, "mnist").status.phase == "Running"
