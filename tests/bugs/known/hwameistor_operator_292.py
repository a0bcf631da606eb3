"""The definitions are marked as installed first, so a crash leaves them missing for ever."""

from wakeline import Context, Controller, Metadata, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/hwameistor/hwameistor-operator/pull/292"
SAMPLES = [
    {"apiVersion": "stor.example.com/v1", "kind": "StorageCluster", "metadata": {"name": "main"}}
]
DEFINITIONS = ("disks", "volumes")


class ClusterStatus(Status):
    installed: bool = False


class StorageCluster(Resource, group="stor.example.com", version="v1"):
    status: ClusterStatus


def make(fixed: bool) -> Controller:
    clusters = Controller(StorageCluster, owns=[ConfigMap])

    @clusters.reconcile
    async def install(cluster: StorageCluster, ctx: Context) -> None:
        is_first = not cluster.status.installed
        cluster.status.installed = True
        if is_first and not fixed:
            await ctx.save()
        for each in DEFINITIONS:  # ConfigMaps stand for the CRDs.
            name = f"{cluster.metadata.name}-{each}"
            if fixed or is_first or await ctx.get(ConfigMap, name):
                await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data={"plural": each}))
        ctx.set_condition("Ready", True, "Installed")

    return clusters


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers, faults="crash-after:1")
    assert len(ending.all(ConfigMap)) == len(DEFINITIONS)
