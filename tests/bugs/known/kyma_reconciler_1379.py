"""After someone expands a claim, every reconcile fails while trying to shrink it again."""

from kubernetes import client
from kubernetes.utils import parse_quantity
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, PersistentVolumeClaim

REPORT = "https://github.com/kyma-incubator/reconciler/issues/1379"
SAMPLE = {
    "apiVersion": "reconciler.example.com/v1",
    "kind": "Registry",
    "metadata": {"name": "demo"},
    "spec": {"image": "registry:2.7", "gigabytes": 20},
}
SAMPLES = [SAMPLE]


class RegistrySpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)
    gigabytes: int = Field(default=20, ge=1, le=1000)
    """The least size of the volume."""


class Registry(Resource, group="reconciler.example.com", version="v1"):
    spec: RegistrySpec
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
    controller = Controller(Registry, owns=[Deployment, PersistentVolumeClaim])
    # A claim keeps the largest size that the controller has seen.
    controller.depends_on_history(PersistentVolumeClaim, "spec.resources", "status.capacity")

    @controller.reconcile
    async def reconcile(obj: Registry, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        wanted = claim_of(spec.gigabytes)
        claim = await ctx.get(PersistentVolumeClaim, name)
        if fixed and claim is not None:
            actual = claim.spec.resources.requests["storage"]
            if parse_quantity(actual) > spec.gigabytes * 2**30:
                wanted.resources.requests["storage"] = actual
        await ctx.ensure(PersistentVolumeClaim(metadata=Metadata(name=name), spec=wanted))
        await ctx.ensure(
            Deployment(
                metadata=Metadata(name=name),
                spec=client.V1DeploymentSpec(**workload(name, spec.image, spec.replicas)),
            )
        )
        ctx.set_condition("Ready", True, "Applied")

    return controller


def check(*controllers: Controller) -> None:
    child = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "demo"}}
    larger = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "30Gi"}}}
    steps = [
        SAMPLE,
        child | {"spec": larger},
        SAMPLE | {"spec": SAMPLE["spec"] | {"image": "registry:2.8"}},
    ]
    ending = testing.simulate(steps, *controllers, allow_failure=True)
    assert ending.get(Deployment, "demo").spec.template.spec.containers[0].image == "registry:2.8"
