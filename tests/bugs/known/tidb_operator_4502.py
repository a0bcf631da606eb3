"""The initializer crashes on Endpoints that have no subsets."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, Endpoints, Job, Service

REPORT = "https://github.com/pingcap/tidb-operator/pull/4502"
IMAGE = r"^[a-z][a-z0-9/-]*(:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?)?$"
SAMPLES = [
    {
        "apiVersion": "pingcap.com/v1alpha1",
        "kind": "TidbCluster",
        "metadata": {"name": "basic"},
        "spec": {"image": "pingcap/tidb:v5.4.0", "replicas": 1},
    }
]


class ClusterSpec(Model):
    image: str = Field(pattern=IMAGE)
    replicas: int = Field(default=1, ge=0, le=5)
    initializer: bool = False


class TidbCluster(Resource, group="pingcap.com", version="v1alpha1"):
    spec: ClusterSpec
    status: Status


def pods(labels: dict[str, str], replicas: int, **container: object) -> dict:
    pod = {"containers": [{"name": "main", **container}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def make(fixed: bool) -> Controller:
    controller = Controller(TidbCluster, owns=[Deployment, Service, Job])
    controller.watches(Endpoints, lambda endpoints: [endpoints.metadata.name])

    async def is_serving(name: str, ctx: Context) -> bool:
        endpoints = await ctx.get(Endpoints, name)
        if endpoints is None or (fixed and not endpoints.subsets):
            return False
        return bool(endpoints.subsets[0].addresses)

    @controller.reconcile
    async def reconcile(cluster: TidbCluster, ctx: Context) -> None:
        name, spec = cluster.metadata.name, cluster.spec
        named, labels = Metadata(name=name), {"tidb": name}
        await ctx.ensure(
            Deployment(metadata=named, spec=pods(labels, spec.replicas, image=spec.image))
        )
        await ctx.ensure(
            Service(metadata=named, spec={"selector": labels, "ports": [{"port": 4000}]})
        )
        if spec.initializer and (await ctx.children(Job) or await is_serving(name, ctx)):
            container = {"name": "init", "image": "tidb-init:1", "args": [name]}
            pod = {"restartPolicy": "OnFailure", "containers": [container]}
            await ctx.ensure(Job(metadata=named, spec={"template": {"spec": pod}}))
        await ctx.prune()
        ctx.set_condition("Ready", True, "Synced")

    return controller


def check(*controllers) -> None:
    cluster = SAMPLES[0] | {"spec": SAMPLES[0]["spec"] | {"initializer": True}}
    empty = {"apiVersion": "v1", "kind": "Endpoints", "metadata": {"name": "basic"}}
    assert not testing.simulate([cluster, empty], *controllers).failures
