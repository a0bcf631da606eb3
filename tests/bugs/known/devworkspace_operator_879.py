"""Nothing happens when a workspace's claim is deleted, because claims are not watched."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, PersistentVolumeClaim

REPORT = "https://github.com/devfile/devworkspace-operator/pull/879"
SAMPLE = {
    "apiVersion": "devworkspace.example.com/v1",
    "kind": "DevWorkspace",
    "metadata": {"name": "demo"},
    "spec": {"image": "tools:1.0", "started": True},
}
SAMPLES = [SAMPLE]


class DevWorkspaceSpec(Model):
    image: str = Field(min_length=1)
    started: bool = True


class DevWorkspace(Resource, group="devworkspace.example.com", version="v1"):
    spec: DevWorkspaceSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"devworkspace.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


def claim_of(gigabytes: int) -> client.V1PersistentVolumeClaimSpec:
    resources = client.V1VolumeResourceRequirements(requests={"storage": f"{gigabytes}Gi"})
    return client.V1PersistentVolumeClaimSpec(access_modes=["ReadWriteOnce"], resources=resources)


def owned_by(owner: DevWorkspace) -> Metadata:
    name = owner.metadata.name
    reference = {
        "apiVersion": "devworkspace.example.com/v1",
        "kind": "DevWorkspace",
        "name": name,
        "uid": owner.metadata.uid,
        "controller": True,
    }
    return Metadata.model_validate({"name": name, "ownerReferences": [reference]})


def make(fixed: bool) -> Controller:
    controller = Controller(DevWorkspace, owns=[Deployment], writes=[PersistentVolumeClaim])
    if fixed:
        controller.watches(PersistentVolumeClaim, lambda claim: [claim.metadata.name])

    @controller.reconcile
    async def reconcile(obj: DevWorkspace, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        claim = await ctx.ensure(PersistentVolumeClaim(metadata=owned_by(obj), spec=claim_of(5)))
        going = claim.metadata.deletion_timestamp is not None
        wanted = client.V1DeploymentSpec(
            **workload(name, spec.image, int(spec.started and not going))
        )
        source = client.V1PersistentVolumeClaimVolumeSource(claim_name=name)
        wanted.template.spec.volumes = [
            client.V1Volume(name="projects", persistent_volume_claim=source)
        ]
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=wanted))
        ctx.set_condition("Ready", not going, "StorageDeleted" if going else "Applied")

    return controller


def check(*controllers: Controller) -> None:
    child = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "demo"}}
    steps = [
        SAMPLE,
        SAMPLE | {"spec": SAMPLE["spec"] | {"started": False}},
        testing.settled(),
        testing.deleted(child),
    ]
    ending = testing.simulate(steps, *controllers)
    assert ending.get(PersistentVolumeClaim, "demo") is not None
