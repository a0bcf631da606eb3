"""The status is written only after every component succeeds, so a bad setting never shows."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, testing
from wakeline.kinds import Deployment, Secret

REPORT = "https://github.com/kabanero-io/kabanero-operator/issues/447"
PLATFORM = {
    "apiVersion": "platform.example.com/v1",
    "kind": "Platform",
    "metadata": {"name": "dev"},
    "spec": {"sso": {"enable": True, "adminSecretName": "sso-admin"}},
}
ADMIN = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "sso-admin"},
    "stringData": {"password": "sample-password"},
}
SAMPLES = [ADMIN, PLATFORM]


class Sso(Model):
    enable: bool = False
    admin_secret_name: str | None = Field(
        default=None, pattern=r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$", max_length=63
    )


class PlatformSpec(Model):
    sso: Sso = Field(default_factory=Sso)


# The operator has status fields of its own, and no conditions.
class PlatformStatus(Model):
    ready: bool | None = None
    message: str | None = None


class Platform(Resource, group="platform.example.com", version="v1"):
    spec: PlatformSpec
    status: PlatformStatus


def component(owner: str, role: str, secret: str | None = None) -> Deployment:
    labels = {role: owner}
    container = client.V1Container(name=role, image=f"{role}:1")
    if secret:
        source = client.V1SecretEnvSource(name=secret)
        container.env_from = [client.V1EnvFromSource(secret_ref=source)]
    spec = client.V1DeploymentSpec(
        replicas=1,
        selector=client.V1LabelSelector(match_labels=labels),
        template=client.V1PodTemplateSpec(
            metadata=client.V1ObjectMeta(labels=labels),
            spec=client.V1PodSpec(containers=[container]),
        ),
    )
    return Deployment(metadata=Metadata(name=f"{owner}-{role}"), spec=spec)


async def install(platform: Platform, ctx: Context) -> list[Deployment]:
    name, sso = platform.metadata.name, platform.spec.sso
    parts = [await ctx.ensure(component(name, "landing"))]
    if sso.enable:
        if not sso.admin_secret_name or not await ctx.get(Secret, sso.admin_secret_name):
            raise ReconcileError("single sign-on needs an admin Secret")
        parts.append(await ctx.ensure(component(name, "sso", sso.admin_secret_name)))
    await ctx.prune()
    return parts


def make(fixed: bool) -> Controller:
    platforms = Controller(Platform, owns=[Deployment])
    platforms.watches(Secret, named_by="spec.sso.adminSecretName")

    @platforms.reconcile
    async def reconcile(platform: Platform, ctx: Context) -> None:
        status = platform.status
        try:
            parts = await install(platform, ctx)
        except ReconcileError as error:
            if fixed:
                status.ready, status.message = False, str(error)
                await ctx.save()
            raise
        status.ready = all(part.status and part.status.ready_replicas for part in parts)
        status.message = None if status.ready else "a component is not available"

    return platforms


def check(*controllers) -> None:
    unset = PLATFORM | {"spec": {"sso": {"enable": True}}}
    status = testing.simulate([unset], *controllers).get(Platform, "dev").status
    assert status.ready is False
    assert "Secret" in status.message
