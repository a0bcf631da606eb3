"""The ordinary operator in Wakeline."""

from kubernetes import client

from benchmarks.contenders.apps import GROUP, PORT, VERSION, dsn
from wakeline import Context, Controller, Metadata, Model, Resource, Status
from wakeline.kinds import Deployment, Secret, Service


class AppSpec(Model):
    image: str
    replicas: int


class AppStatus(Status):
    ready_replicas: int = 0
    endpoint: str | None = None


class App(Resource, group=GROUP, version=VERSION):
    spec: AppSpec
    status: AppStatus


apps = Controller(App, owns=[Deployment, Service, Secret])


@apps.reconcile
async def reconcile(app: App, ctx: Context) -> None:
    name = app.metadata.name
    named, labels = Metadata(name=name), {"app": name}
    await ctx.ensure(Secret(metadata=named, string_data={"DSN": dsn(name)}))
    container = client.V1Container(
        name="app",
        image=app.spec.image,
        ports=[client.V1ContainerPort(container_port=PORT)],
        env_from=[client.V1EnvFromSource(secret_ref=client.V1SecretEnvSource(name=name))],
    )
    pods = client.V1DeploymentSpec(
        replicas=app.spec.replicas,
        selector=client.V1LabelSelector(match_labels=labels),
        template=client.V1PodTemplateSpec(
            metadata=client.V1ObjectMeta(labels=labels),
            spec=client.V1PodSpec(containers=[container]),
        ),
    )
    deployment = await ctx.ensure(Deployment(metadata=named, spec=pods))
    ports = [client.V1ServicePort(port=PORT)]
    headless = client.V1ServiceSpec(cluster_ip="None", selector=labels, ports=ports)
    await ctx.ensure(Service(metadata=named, spec=headless))
    app.status.ready_replicas = deployment.status.ready_replicas or 0
    app.status.endpoint = f"{name}:{PORT}"
