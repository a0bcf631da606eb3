"""A volume with a Job or a daemon is skipped, so its daemon is never upgraded or replaced."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, Job, PersistentVolumeClaim

REPORT = "https://github.com/rook/rook/issues/3956"
SAMPLES = [
    {
        "apiVersion": "storage.example.com/v1",
        "kind": "DiskSet",
        "metadata": {"name": "pool"},
        "spec": {"count": 2, "version": 14},
    }
]


class DiskSetSpec(Model):
    count: int = Field(ge=1, le=5)
    version: int = Field(ge=1, le=99)


class DiskSetStatus(Status):
    started: list[str] = Field(default_factory=list)


class DiskSet(Resource, group="storage.example.com", version="v1"):
    spec: DiskSetSpec
    status: DiskSetStatus


def claim(name: str) -> PersistentVolumeClaim:
    size = client.V1VolumeResourceRequirements(requests={"storage": "10Gi"})
    spec = client.V1PersistentVolumeClaimSpec(access_modes=["ReadWriteOnce"], resources=size)
    return PersistentVolumeClaim(metadata=Metadata(name=name), spec=spec)


def template(role: str, name: str, image: str, restart: str) -> client.V1PodTemplateSpec:
    source = client.V1PersistentVolumeClaimVolumeSource(claim_name=name)
    pod = client.V1PodSpec(
        containers=[client.V1Container(name=role, image=image)],
        volumes=[client.V1Volume(name="data", persistent_volume_claim=source)],
        restart_policy=restart,
    )
    return client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels={role: name}), spec=pod)


async def provision(name: str, version: int, ctx: Context) -> bool:
    prepare = client.V1JobSpec(template=template("prepare", name, "prepare:1", "Never"))
    job = await ctx.ensure(Job(metadata=Metadata(name=name), spec=prepare))
    if not (job.status and job.status.succeeded):
        return False
    daemon = client.V1DeploymentSpec(
        replicas=1,
        strategy=client.V1DeploymentStrategy(type="Recreate"),
        selector=client.V1LabelSelector(match_labels={"daemon": name}),
        template=template("daemon", name, f"daemon:{version}", "Always"),
    )
    await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=daemon))
    return True


def make(fixed: bool) -> Controller:
    sets = Controller(DiskSet, owns=[PersistentVolumeClaim, Job, Deployment])

    @sets.reconcile
    async def reconcile(disks: DiskSet, ctx: Context) -> None:
        names = [f"{disks.metadata.name}-disk-{index}" for index in range(disks.spec.count)]
        usable, started = [], []
        for name in names:
            if not (await ctx.ensure(claim(name))).metadata.deletion_timestamp:
                usable.append(name)
        for kind, kept in ((Deployment, usable), (Job, usable), (PersistentVolumeClaim, names)):
            for child in await ctx.children(kind):
                if child.metadata.name not in kept and not child.metadata.deletion_timestamp:
                    await ctx.delete(child)
        for name in usable:
            known = not fixed and name in disks.status.started
            skipped = known and (await ctx.get(Deployment, name) or await ctx.get(Job, name))
            if skipped or await provision(name, disks.spec.version, ctx):
                started.append(name)
        disks.status.started = started
        done = started == names
        ctx.set_condition("Provisioned", done, "Started" if done else "Preparing")

    return sets


def check(*controllers) -> None:
    daemon = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "pool-disk-0"}}
    newer = SAMPLES[0] | {"spec": {"count": 2, "version": 15}}
    ending = testing.simulate([*SAMPLES, testing.deleted(daemon), newer], *controllers)
    images = [each.spec.template.spec.containers[0].image for each in ending.all(Deployment)]
    assert images == ["daemon:15"] * 2
