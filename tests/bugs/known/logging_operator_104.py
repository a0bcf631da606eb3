"""An edit of a Fluentd empties the configuration that was generated from its Plugins."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap, Deployment

REPORT = "https://github.com/kube-logging/logging-operator/pull/104"


class FluentdSpec(Model):
    image: str = Field(min_length=1)


class FluentdStatus(Status):
    rules: dict[str, str] = Field(default_factory=dict)


class Fluentd(Resource, group="logging.example.com", version="v1"):
    spec: FluentdSpec
    status: FluentdStatus


class PluginSpec(Model):
    output: str


class Plugin(Resource, group="logging.example.com", version="v1"):
    spec: PluginSpec
    status: Status


def manifest(kind: str, name: str, **spec) -> dict:
    version = "logging.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [
    manifest("Fluentd", "logs", image="fluentd:1.4"),
    manifest("Plugin", "nginx", output="s3"),
]


def deployment(name: str, container: client.V1Container, replicas: int = 1) -> Deployment:
    labels, pod = {"app": name}, client.V1PodSpec(containers=[container])
    template = client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod)
    selector = client.V1LabelSelector(match_labels=labels)
    spec = client.V1DeploymentSpec(replicas=replicas, selector=selector, template=template)
    return Deployment(metadata=Metadata(name=name), spec=spec)


def make(fixed: bool) -> Controller:
    servers = Controller(Fluentd, owns=[ConfigMap, Deployment])
    servers.watches(Plugin)

    @servers.reconcile
    async def reconcile(fluentd: Fluentd, ctx: Context) -> None:
        name = fluentd.metadata.name
        named = Metadata(name=name)
        if not fixed and fluentd.metadata.generation != fluentd.status.observed_generation:
            await ctx.ensure(ConfigMap(metadata=named, data={}))
        plugins = await ctx.list(Plugin, namespace=fluentd.metadata.namespace)
        rules = {each.metadata.name: each.spec.output for each in plugins}
        if fixed or rules != fluentd.status.rules:
            await ctx.ensure(ConfigMap(metadata=named, data=rules))
        fluentd.status.rules = rules
        container = client.V1Container(name="fluentd", image=fluentd.spec.image, args=[name])
        await ctx.ensure(deployment(name, container))

    return servers


def check(*controllers) -> None:
    ending = testing.simulate(
        [*SAMPLES, manifest("Fluentd", "logs", image="fluentd:1.5")], *controllers
    )
    assert ending.get(ConfigMap, "logs").data == {"nginx": "s3"}
