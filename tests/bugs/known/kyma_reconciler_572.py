"""A new size is written to a StatefulSet's immutable claim template, which blocks updates."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/kyma-incubator/reconciler/issues/572"
SAMPLE = {
    "apiVersion": "reconciler.example.com/v1",
    "kind": "Component",
    "metadata": {"name": "demo"},
    "spec": {"image": "store:1.0", "initialGigabytes": 10},
}
SAMPLES = [SAMPLE]


class ComponentSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)
    initial_gigabytes: int = Field(default=10, ge=1, le=1000)
    """The size of the volumes. It counts only at installation."""


class Component(Resource, group="reconciler.example.com", version="v1"):
    spec: ComponentSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"reconciler.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def claim_of(gigabytes: int) -> client.V1PersistentVolumeClaimSpec:
    resources = client.V1VolumeResourceRequirements(requests={"storage": f"{gigabytes}Gi"})
    return client.V1PersistentVolumeClaimSpec(access_modes=["ReadWriteOnce"], resources=resources)


def make(fixed: bool) -> Controller:
    controller = Controller(Component, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(obj: Component, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        claim = claim_of(spec.initial_gigabytes)
        existing = await ctx.get(StatefulSet, name)
        if fixed and existing is not None and existing.spec.volume_claim_templates:
            claim.resources = existing.spec.volume_claim_templates[0].spec.resources
        template = client.V1PersistentVolumeClaim(
            metadata=client.V1ObjectMeta(name="data"), spec=claim
        )
        retention = client.V1StatefulSetPersistentVolumeClaimRetentionPolicy(
            when_deleted="Delete", when_scaled="Delete"
        )
        wanted = client.V1StatefulSetSpec(
            service_name=name,
            volume_claim_templates=[template],
            persistent_volume_claim_retention_policy=retention,
            **workload(name, spec.image, spec.replicas),
        )
        await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=wanted))
        ctx.set_condition("Ready", True, "Applied")

    return controller


def check(*controllers: Controller) -> None:
    steps = [
        SAMPLE,
        SAMPLE | {"spec": SAMPLE["spec"] | {"image": "store:1.1", "initialGigabytes": 20}},
    ]
    ending = testing.simulate(steps, *controllers, allow_failure=True)
    assert ending.get(StatefulSet, "demo").spec.template.spec.containers[0].image == "store:1.1"
