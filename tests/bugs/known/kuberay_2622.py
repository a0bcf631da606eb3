"""A cluster is called ready once its existing Pods run, though others could not be made."""

from typing import Literal

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    ReconcileError,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import Pod

REPORT = "https://github.com/ray-project/kuberay/pull/2622"
SAMPLES = [
    {
        "apiVersion": "ray.example.com/v1",
        "kind": "RayCluster",
        "metadata": {"name": "mini"},
        "spec": {"image": "ray:2.9", "workers": 1},
    }
]


class RayClusterSpec(Model):
    image: str = Field(pattern="^[a-z0-9][a-z0-9./:-]*$")
    workers: int = Field(default=0, ge=0, le=9)


class RayClusterStatus(Status):
    state: Literal["ready", "unready"] = "unready"


class RayCluster(Resource, group="ray.example.com", version="v1"):
    spec: RayClusterSpec
    status: RayClusterStatus


def is_running(pod: Pod) -> bool:
    ready = any(c.type == "Ready" and c.status == "True" for c in pod.status.conditions or [])
    return ready and not pod.metadata.deletion_timestamp


def make(fixed: bool) -> Controller:
    clusters = Controller(RayCluster, owns=[Pod])

    @clusters.reconcile
    async def reconcile(cluster: RayCluster, ctx: Context) -> None:
        roles = ["head", *(f"worker{index}" for index in range(cluster.spec.workers))]
        spec = {"containers": [{"name": "ray", "image": cluster.spec.image}]}
        pods, failure = [], None
        for role in roles:
            named = Metadata(name=f"{cluster.metadata.name}-{role}")
            try:
                pods.append(await ctx.ensure(Pod(metadata=named, spec=spec)))
            except ReconcileError as error:
                failure = error
        await ctx.prune()

        is_ready = bool(pods) and all(is_running(pod) for pod in pods)
        if fixed:
            is_ready = is_ready and failure is None
        cluster.status.state = "ready" if is_ready else "unready"
        if failure:
            await ctx.save()
            raise failure

    return clusters


def check(*controllers) -> None:
    spec = {"containers": [{"name": "other", "image": "other:1"}]}
    taken = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "mini-worker0"}, "spec": spec}
    ending = testing.simulate([taken, *SAMPLES], *controllers, allow_failure=True)
    assert ending.get(RayCluster, "mini").status.state == "unready"
