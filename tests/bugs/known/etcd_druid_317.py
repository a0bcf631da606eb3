"""Whether the ServiceAccount mounts its token is set at creation, and never reconciled."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, ServiceAccount

REPORT = "https://github.com/gardener/gardener/pull/5704"


class EtcdSpec(Model):
    image: str = Field(min_length=1)
    automount_token: bool = True


class Etcd(Resource, group="druid.example.com", version="v1"):
    spec: EtcdSpec
    status: Status


def manifest(kind: str, name: str, **spec) -> dict:
    version = "druid.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("Etcd", "main", image="etcd:3.4")]


def deployment(name: str, container: client.V1Container, replicas: int = 1) -> Deployment:
    labels, pod = {"app": name}, client.V1PodSpec(containers=[container])
    template = client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod)
    selector = client.V1LabelSelector(match_labels=labels)
    spec = client.V1DeploymentSpec(replicas=replicas, selector=selector, template=template)
    return Deployment(metadata=Metadata(name=name), spec=spec)


def make(fixed: bool) -> Controller:
    etcds = Controller(Etcd, owns=[ServiceAccount, Deployment])

    @etcds.reconcile
    async def reconcile(etcd: Etcd, ctx: Context) -> None:
        name, mounts = etcd.metadata.name, etcd.spec.automount_token
        if not fixed and (stored := await ctx.get(ServiceAccount, name)):
            mounts = stored.automount_service_account_token
        await ctx.ensure(
            ServiceAccount(metadata=Metadata(name=name), automount_service_account_token=mounts)
        )
        server = deployment(name, client.V1Container(name="etcd", image=etcd.spec.image))
        server.spec.template.spec.service_account_name = name
        await ctx.ensure(server)

    return etcds


def check(*controllers) -> None:
    edited = manifest("Etcd", "main", image="etcd:3.4", automountToken=False)
    ending = testing.simulate([*SAMPLES, edited], *controllers)
    assert ending.get(ServiceAccount, "main").automount_service_account_token is False
