"""Errors from the cleanup Jobs are collected and never returned, so the cluster looks in sync."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import Job

REPORT = "https://github.com/scylladb/scylla-operator/pull/1569"


class ScyllaClusterSpec(Model):
    members: int = Field(ge=1, le=9)


class ScyllaCluster(Resource, group="scylla.example.com", version="v1"):
    spec: ScyllaClusterSpec
    status: Status


def manifest(kind: str, name: str, **spec) -> dict:
    version = "scylla.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("ScyllaCluster", "db", members=2)]


def job(name: str, image: str, args: list[str]) -> Job:
    container = client.V1Container(name="main", image=image, args=args)
    pod = client.V1PodSpec(containers=[container], restart_policy="Never")
    spec = client.V1JobSpec(template=client.V1PodTemplateSpec(spec=pod))
    return Job(metadata=Metadata(name=name), spec=spec)


def ready(obj):
    return next((each for each in obj.status.conditions if each.type == "Ready"), None)


def make(fixed: bool) -> Controller:
    clusters = Controller(ScyllaCluster, owns=[Job])

    @clusters.reconcile
    async def reconcile(cluster: ScyllaCluster, ctx: Context) -> None:
        members, errors = cluster.spec.members, []
        for member in range(members):  # Each change of the ring calls for a cleanup on each member.
            name = f"{cluster.metadata.name}-cleanup-{member}-of-{members}"
            try:
                await ctx.ensure(job(name, "scylla:5", [f"--member={member}"]))
            except ReconcileError as error:
                errors.append(str(error))
        if fixed and errors:
            raise ReconcileError("; ".join(errors))
        await ctx.prune()
        ctx.set_condition("Ready", True, "JobsSynced")

    return clusters


def check(*controllers) -> None:
    pod = {"restartPolicy": "Never", "containers": [{"name": "other", "image": "other:1"}]}
    other = manifest("Job", "db-cleanup-1-of-2", template={"spec": pod}) | {
        "apiVersion": "batch/v1"
    }
    ending = testing.simulate([other, *SAMPLES], *controllers)
    assert ready(ending.get(ScyllaCluster, "db")).status == "False"
