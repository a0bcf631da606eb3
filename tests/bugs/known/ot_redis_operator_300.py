"""The operator cannot log in when the password in the Secret has whitespace around it."""

from kubernetes import client
from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    ReconcileError,
    Resource,
    Sensitive,
    Status,
    query,
    testing,
)
from wakeline.kinds import Deployment, Secret

REPORT = "https://github.com/OT-CONTAINER-KIT/redis-operator/pull/300"
SAMPLE = {
    "apiVersion": "redis.example.com/v1",
    "kind": "Redis",
    "metadata": {"name": "demo"},
    "spec": {"image": "redis:7.0", "secretName": "redis"},
}
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "redis"},
    "stringData": {"password": "long-secret"},
}
SAMPLES = [SECRET, SAMPLE]


class RedisSpec(Model):
    image: str = Field(min_length=1)
    secret_name: str = Field(min_length=1)


class Redis(Resource, group="redis.example.com", version="v1"):
    spec: RedisSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"redis.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    template = client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod)
    selector = client.V1LabelSelector(match_labels=labels)
    return {"replicas": replicas, "selector": selector, "template": template}


class Servers:
    @query
    async def ping(self, host: str, password: Sensitive[str]) -> bool: ...


class FakeServers:
    async def ping(self, host: str, password: str) -> bool:
        return password == password.strip()  # A server trims the password that it reads.


def make(fixed: bool) -> Controller:
    controller = Controller(
        Redis, owns=[Deployment], services={Servers: Servers()}, fakes={Servers: FakeServers}
    )
    controller.watches(Secret, named_by="spec.secretName")

    @controller.reconcile
    async def reconcile(obj: Redis, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        secret = await ctx.get(Secret, spec.secret_name)
        if secret is None or "password" not in (secret.data or {}):
            raise ReconcileError(f"the Secret {spec.secret_name} has no password")
        wanted = client.V1DeploymentSpec(**workload(name, spec.image, 1))
        source = client.V1SecretVolumeSource(secret_name=spec.secret_name)
        wanted.template.spec.volumes = [client.V1Volume(name="password", secret=source)]
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=wanted))
        password = secret.text("password").strip() if fixed else secret.text("password")
        if not await ctx.service(Servers).ping(f"{name}.{obj.metadata.namespace}", password):
            raise ReconcileError("the server refused the password")
        ctx.set_condition("Ready", True, "Answering")

    return controller


def check(*controllers: Controller) -> None:
    steps = [SECRET | {"stringData": {"password": "long-secret\n"}}, SAMPLE]
    assert not testing.simulate(steps, *controllers).failures
