"""A restore is recorded through an outdated copy, and the conflict makes it run twice."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Pod

REPORT = "https://github.com/jenkinsci/kubernetes-operator/pull/1021"
SAMPLES = [
    {
        "apiVersion": "ci.example.com/v1",
        "kind": "BuildServer",
        "metadata": {"name": "ci"},
        "spec": {"image": "builds:1"},
    }
]
ONCE = "ci.example.com/recover-once"


class ServerSpec(Model):
    image: str = Field(pattern=r"^[a-z0-9][a-z0-9:./-]*$")


class ServerStatus(Status):
    configured_pod: str | None = None
    restored_pod: str | None = None


class BuildServer(Resource, group="ci.example.com", version="v1"):
    spec: ServerSpec
    status: ServerStatus


class Sidecar:
    async def restore(self, namespace: str, pod: str, backup: str) -> None: ...


class FakeSidecar:
    def __init__(self) -> None:
        self.restores: list[str] = []

    def restore(self, namespace: str, pod: str, backup: str) -> None:
        self.restores.append(f"{namespace}/{pod}")

    def inventory(self) -> dict[str, str]:
        # A restore writes only within its Pod, so nothing outlives that.
        return {}


def make(fixed: bool) -> Controller:
    servers = Controller(
        BuildServer,
        owns=[Pod],
        writes=[BuildServer],
        subresources={BuildServer: ["status"]},
        services={Sidecar: Sidecar()},
        fakes={Sidecar: FakeSidecar},
    )

    @servers.reconcile
    async def reconcile(server: BuildServer, ctx: Context) -> None:
        name = server.metadata.name
        spec = client.V1PodSpec(containers=[client.V1Container(name="ci", image=server.spec.image)])
        pod = await ctx.ensure(Pod(metadata=Metadata(name=name), spec=spec))
        containers = pod.status.container_statuses if pod.status else None
        uid, leaving = pod.metadata.uid, pod.metadata.deletion_timestamp
        running = not leaving and any(each.ready for each in containers or [])
        if running and server.status.restored_pod != uid:
            version = server.metadata.resource_version
            backup = server.metadata.annotations.get(ONCE)
            await ctx.patch_status(server, {"configuredPod": uid})
            await ctx.service(Sidecar).restore(server.metadata.namespace, name, backup or "latest")
            current = await ctx.get(BuildServer, name, fresh=True) if fixed else server
            if current is None:
                return
            if fixed:
                version = current.metadata.resource_version
            if current.metadata.annotations.get(ONCE) == backup:
                cleared = {"resourceVersion": version, "annotations": {ONCE: None}}
                await ctx.patch(current, {"metadata": cleared})
            await ctx.patch_status(server, {"restoredPod": uid})
        ctx.set_condition("Ready", running, "Restored" if running else "Starting")

    return servers


def check(*controllers) -> None:
    assert testing.simulate(SAMPLES, *controllers).fakes[Sidecar].restores == ["default/ci"]
