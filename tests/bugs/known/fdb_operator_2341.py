"""After an upgrade's bounce, the cluster is briefly called reconciled while its Pods are old."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Requeue, Resource, Status, testing
from wakeline.kinds import ConfigMap, Deployment

REPORT = "https://github.com/FoundationDB/fdb-kubernetes-operator/pull/2341"
SAMPLES = [
    {
        "apiVersion": "apps.foundationdb.org/v1beta2",
        "kind": "FoundationDBCluster",
        "metadata": {"name": "test"},
        "spec": {"version": "7.1.26"},
    }
]


class ClusterSpec(Model):
    version: str = Field(pattern=r"^\d{1,2}\.\d{1,2}\.\d{1,3}$")


class ClusterStatus(Status):
    running_version: str | None = None


class FoundationDBCluster(Resource, group="apps.foundationdb.org", version="v1beta2"):
    spec: ClusterSpec
    status: ClusterStatus


def deployment(name: str, image: str) -> Deployment:
    labels, pod = {"app": name}, {"containers": [{"name": "main", "image": image}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
    return Deployment(metadata=Metadata(name=name), spec=spec)


def rolled_out(child: Deployment) -> bool:
    status = child.status
    counts = {status.replicas, status.updated_replicas, status.ready_replicas}
    return status.observed_generation == child.metadata.generation and counts == {2}


def make(fixed: bool) -> Controller:
    clusters = Controller(FoundationDBCluster, owns=[ConfigMap, Deployment])

    @clusters.reconcile
    async def reconcile(cluster: FoundationDBCluster, ctx: Context) -> Requeue | None:
        name, version = cluster.metadata.name, cluster.spec.version
        # The process monitors bounce into the version that this names. The images follow.
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data={"version": version}))
        image = f"foundationdb:{cluster.status.running_version or version}"
        pods = await ctx.ensure(deployment(name, image))
        bounced = cluster.status.running_version != version
        cluster.status.running_version = version
        done = rolled_out(pods) and not (fixed and bounced)
        ctx.set_condition("Ready", done, "Reconciled" if done else "Reconciling")
        return Requeue(after=1) if bounced else None

    return clusters


def check(*controllers) -> None:
    seen = []

    def note(old: FoundationDBCluster, new: FoundationDBCluster) -> bool:
        if new.status.running_version == "7.3.43":
            seen.extend(each.reason for each in new.status.conditions)
        return True

    observer = Controller(FoundationDBCluster, name="observer")
    observer.filter_updates(FoundationDBCluster, note)

    @observer.reconcile
    async def idle(cluster: FoundationDBCluster, ctx: Context) -> None: ...

    testing.simulate(
        [*SAMPLES, SAMPLES[0] | {"spec": {"version": "7.3.43"}}], *controllers, observer
    )
    assert "Reconciling" not in seen[seen.index("Reconciled") :]
