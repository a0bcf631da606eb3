"""A changed setting reaches the ConfigMap, but the Pods that read it are not replaced."""

import hashlib

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap, Deployment

REPORT = "https://github.com/ansible/awx-operator/issues/1233"
SAMPLES = [
    {
        "apiVersion": "awx.example.com/v1",
        "kind": "Tower",
        "metadata": {"name": "demo"},
        "spec": {"pageSize": 200},
    }
]


class TowerSpec(Model):
    page_size: int = Field(default=200, ge=1)
    replicas: int = Field(default=1, ge=0, le=5)


class Tower(Resource, group="awx.example.com", version="v1"):
    spec: TowerSpec
    status: Status


def make(fixed: bool) -> Controller:
    towers = Controller(Tower, owns=[ConfigMap, Deployment])

    @towers.reconcile
    async def reconcile(tower: Tower, ctx: Context) -> None:
        name, settings = tower.metadata.name, f"MAX_PAGE_SIZE = {tower.spec.page_size}"
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data={"settings.py": settings}))
        meta = client.V1ObjectMeta(labels={"awx": name})
        if fixed:
            meta.annotations = {"checksum": hashlib.sha256(settings.encode()).hexdigest()}
        mount = client.V1VolumeMount(
            name="settings", mount_path="/etc/tower/settings.py", sub_path="settings.py"
        )
        pod = client.V1PodSpec(
            containers=[client.V1Container(name="web", image="awx:21", volume_mounts=[mount])],
            volumes=[
                client.V1Volume(
                    name="settings", config_map=client.V1ConfigMapVolumeSource(name=name)
                )
            ],
        )
        spec = client.V1DeploymentSpec(
            replicas=tower.spec.replicas,
            selector=client.V1LabelSelector(match_labels={"awx": name}),
            template=client.V1PodTemplateSpec(metadata=meta, spec=pod),
        )
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))

    return towers


def check(*controllers) -> None:
    ending = testing.simulate([*SAMPLES, SAMPLES[0] | {"spec": {"pageSize": 500}}], *controllers)
    assert ending.get(Deployment, "demo").metadata.generation > 1
