"""The operator stays stuck if its Secret is created after the object that names it."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, Secret

REPORT = "https://github.com/IBM/ibm-spectrum-scale-csi/pull/73"
SAMPLE = {
    "apiVersion": "ibm-spectrum-scale-csi.example.com/v1",
    "kind": "ScaleDriver",
    "metadata": {"name": "demo"},
    "spec": {"image": "scale-csi:1.0", "secretName": "login"},
}
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "login"},
    "stringData": {"password": "long-secret"},
}
SAMPLES = [SECRET, SAMPLE]


class ScaleDriverSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)
    secret_name: str = Field(min_length=1)


class ScaleDriver(Resource, group="ibm-spectrum-scale-csi.example.com", version="v1"):
    spec: ScaleDriverSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"ibm-spectrum-scale-csi.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def make(fixed: bool) -> Controller:
    controller = Controller(ScaleDriver, owns=[Deployment], reads=[] if fixed else [Secret])
    if fixed:
        controller.watches(Secret, named_by="spec.secretName")

    @controller.reconcile
    async def reconcile(obj: ScaleDriver, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        if await ctx.get(Secret, spec.secret_name) is None:
            ctx.set_condition("Ready", False, "SecretMissing")
            return
        wanted = client.V1DeploymentSpec(**workload(name, spec.image, spec.replicas))
        source = client.V1SecretVolumeSource(secret_name=spec.secret_name)
        wanted.template.spec.volumes = [client.V1Volume(name="login", secret=source)]
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=wanted))
        ctx.set_condition("Ready", True, "Applied")

    return controller


def check(*controllers: Controller) -> None:
    steps = [SAMPLE, SECRET]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(Deployment, "demo") is not None
