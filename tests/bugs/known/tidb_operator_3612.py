"""While no TiKV store has ever started, a corrected spec never reaches the StatefulSet."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/pingcap/tidb-operator/issues/3612"
IMAGE = r"^[a-z][a-z0-9/-]*(:[a-z0-9]([a-z0-9.-]{0,30}[a-z0-9])?)?$"
SAMPLES = [
    {
        "apiVersion": "pingcap.com/v1alpha1",
        "kind": "TidbCluster",
        "metadata": {"name": "basic"},
        "spec": {"image": "pingcap/tikv:v4.0.9", "replicas": 1},
    }
]


class ClusterSpec(Model):
    image: str = Field(pattern=IMAGE)
    replicas: int = Field(default=1, ge=1, le=5)


class ClusterStatus(Status):
    bootstrapped: bool = False
    stores: int = 0


class TidbCluster(Resource, group="pingcap.com", version="v1alpha1"):
    spec: ClusterSpec
    status: ClusterStatus


class NotBootstrapped(ReconcileError):
    """The placement driver lists no stores until the first one has started."""


def sync_stores(cluster: TidbCluster, tikv: StatefulSet) -> None:
    stores = tikv.status.ready_replicas or 0
    if not stores and not cluster.status.bootstrapped:
        raise NotBootstrapped("no store has started yet")
    cluster.status.bootstrapped, cluster.status.stores = True, stores


def pods(labels: dict[str, str], replicas: int, **container: object) -> dict:
    pod = {"containers": [{"name": "main", **container}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def make(fixed: bool) -> Controller:
    controller = Controller(TidbCluster, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(cluster: TidbCluster, ctx: Context) -> None:
        name = f"{cluster.metadata.name}-tikv"
        for tikv in await ctx.children(StatefulSet):
            try:
                sync_stores(cluster, tikv)
            except NotBootstrapped:
                if not fixed:
                    raise
        spec = pods({"tikv": name}, cluster.spec.replicas, image=cluster.spec.image)
        spec["serviceName"] = name
        await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
        is_up = cluster.status.stores == cluster.spec.replicas
        ctx.set_condition("Ready", is_up, "StoresUp" if is_up else "StoresDown")

    return controller


def check(*controllers) -> None:
    wrong = SAMPLES[0] | {"spec": {"image": "pingcap/tikv:missing", "replicas": 1}}
    ending = testing.simulate([wrong, *SAMPLES], *controllers)
    assert ending.get(TidbCluster, "basic").status.stores == 1
