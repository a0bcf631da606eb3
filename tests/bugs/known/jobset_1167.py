"""Jobs are listed by their JobSet's name, so those left by an earlier JobSet count as its own."""

from typing import Annotated

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Job

REPORT = "https://github.com/kubernetes-sigs/jobset/pull/1167"


class JobSetSpec(Model):
    replicas: int = Field(ge=1, le=9)
    image: Annotated[str, Field(min_length=1), Rule("self == oldSelf", "it cannot change")]


class JobSetStatus(Status):
    succeeded: int = 0


class JobSet(Resource, group="jobset.example.com", version="v1"):
    spec: JobSetSpec
    status: JobSetStatus


def manifest(kind: str, name: str, **spec) -> dict:
    version = "jobset.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("JobSet", "train", replicas=2, image="trainer:1")]


def job(name: str, image: str, args: list[str]) -> Job:
    container = client.V1Container(name="main", image=image, args=args)
    pod = client.V1PodSpec(containers=[container], restart_policy="Never")
    spec = client.V1JobSpec(template=client.V1PodTemplateSpec(spec=pod))
    return Job(metadata=Metadata(name=name), spec=spec)


def make(fixed: bool) -> Controller:
    sets = Controller(JobSet, owns=[Job])

    @sets.reconcile
    async def reconcile(jobset: JobSet, ctx: Context) -> None:
        name, spec = jobset.metadata.name, jobset.spec
        for index in range(spec.replicas):
            wanted = job(f"{name}-{index}", spec.image, [f"--index={index}"])
            wanted.metadata.labels = {"jobset": name}
            await ctx.ensure(wanted)
        await ctx.prune()
        if fixed:
            jobs = await ctx.children(Job)
        else:
            jobs = await ctx.list(Job, namespace=jobset.metadata.namespace, labels={"jobset": name})
        jobset.status.succeeded = sum(bool(each.status.succeeded) for each in jobs)
        is_done = jobset.status.succeeded >= spec.replicas
        ctx.set_condition("Completed", is_done, "AllSucceeded" if is_done else "Incomplete")

    return sets


def check(*controllers) -> None:
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "trainer:0"}]}
    left = {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": pod}}}
    left["metadata"] = {"name": "train-2", "labels": {"jobset": "train"}}
    ending = testing.simulate([left, testing.failing(Job, "train-1"), *SAMPLES], *controllers)
    assert ending.get(JobSet, "train").status.succeeded == 1
