"""After a slow first start the API's port is read from the empty status, which then stays empty."""

from kubernetes import client
from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import ConfigMap, Deployment, Service

REPORT = "https://github.com/aerospike/aerospike-kubernetes-operator/pull/373"
SAMPLES = [
    {
        "apiVersion": "backup.example.com/v1",
        "kind": "BackupService",
        "metadata": {"name": "backups"},
        "spec": {"image": "backup:1", "port": 8081, "config": "parallel: 1"},
    }
]
PATIENCE = 60


class BackupSpec(Model):
    image: str = Field(pattern=r"^[a-z0-9][a-z0-9:./-]*$")
    port: int = Field(ge=1, le=65535)
    config: str = ""


class BackupStatus(Status):
    port: int = 0


class BackupService(Resource, group="backup.example.com", version="v1"):
    spec: BackupSpec
    status: BackupStatus


class Api:
    async def sync_config(self, host: str, port: int) -> bool: ...


class FakeApi:
    def sync_config(self, host: str, port: int) -> bool:
        return port != 0


def server(name: str, spec: BackupSpec) -> Deployment:
    container = client.V1Container(
        name="backup",
        image=spec.image,
        ports=[client.V1ContainerPort(container_port=spec.port)],
        volume_mounts=[client.V1VolumeMount(name="config", mount_path="/etc/backup")],
    )
    volume = client.V1Volume(name="config", config_map=client.V1ConfigMapVolumeSource(name=name))
    wanted = client.V1DeploymentSpec(
        replicas=1,
        selector=client.V1LabelSelector(match_labels={"backup": name}),
        template=client.V1PodTemplateSpec(
            metadata=client.V1ObjectMeta(labels={"backup": name}),
            spec=client.V1PodSpec(containers=[container], volumes=[volume]),
        ),
    )
    return Deployment(metadata=Metadata(name=name), spec=wanted)


def rolled_out(deployment: Deployment) -> bool:
    status = deployment.status
    return bool(
        status
        and status.observed_generation == deployment.metadata.generation
        and status.replicas == status.updated_replicas == status.ready_replicas == 1
    )


def make(fixed: bool) -> Controller:
    backups = Controller(
        BackupService,
        owns=[ConfigMap, Deployment, Service],
        services={Api: Api()},
        fakes={Api: FakeApi},
    )

    @backups.reconcile
    async def reconcile(backup: BackupService, ctx: Context) -> Poll | None:
        name, spec, now = backup.metadata.name, backup.spec, ctx.now().timestamp()
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data={"config": spec.config}))
        ports = [client.V1ServicePort(port=spec.port)]
        exposed = client.V1ServiceSpec(selector={"backup": name}, ports=ports)
        await ctx.ensure(Service(metadata=Metadata(name=name), spec=exposed))
        before = await ctx.get(Deployment, name)
        deployment = await ctx.ensure(server(name, spec))
        if not before or before.metadata.generation != deployment.metadata.generation:
            # The original waits within the pass that wrote the Deployment, until a timeout.
            ctx.state["waitUntil"] = now + PATIENCE
        if not rolled_out(deployment):
            ctx.set_condition("Ready", False, "Starting")
            return Poll(after=30, pending=True)
        same_pass = now <= ctx.state.pop("waitUntil", 0)
        port = spec.port if fixed or same_pass else backup.status.port
        if not await ctx.service(Api).sync_config(f"{name}.{backup.metadata.namespace}", port):
            raise ReconcileError(f"the backup service does not answer on port {port}")
        backup.status.port = spec.port
        ctx.set_condition("Ready", True, "Completed")
        return None

    return backups


def check(*controllers) -> None:
    steps = [
        testing.failing(Deployment, "backups"),
        *SAMPLES,
        testing.settled(),
        testing.recovered(Deployment, "backups"),
    ]
    assert testing.simulate(steps, *controllers).get(BackupService, "backups").status.port == 8081
