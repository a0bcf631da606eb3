"""Deleting a backup storage location leaves its credentials Secret behind."""

from base64 import b64encode

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Secret

REPORT = "https://github.com/kubermatic/kubermatic/pull/13179"
NAME = r"^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$"
SAMPLES = [
    {
        "apiVersion": "kubermatic.k8c.io/v1",
        "kind": "BackupStorageLocation",
        "metadata": {"name": "s3"},
        "spec": {"bucket": "backups", "accessKeyId": "example-id"},
    }
]
LABEL = "kubermatic.k8c.io/location"


class LocationSpec(Model):
    bucket: str = Field(pattern=NAME)
    access_key_id: str = Field(min_length=1)


class BackupStorageLocation(Resource, group="kubermatic.k8c.io", version="v1"):
    spec: LocationSpec
    status: Status


def make(fixed: bool) -> Controller:
    controller = Controller(BackupStorageLocation, writes=[Secret])
    controller.watches(Secret, lambda secret: [secret.metadata.labels[LABEL]], selector=LABEL)

    @controller.reconcile
    async def reconcile(location: BackupStorageLocation, ctx: Context) -> None:
        name, spec = location.metadata.name, location.spec
        entries = {"bucket": spec.bucket, "accessKeyId": spec.access_key_id}
        data = {key: b64encode(value.encode()).decode() for key, value in entries.items()}
        named = Metadata(name=f"{name}-credentials", labels={LABEL: name})
        await ctx.ensure(Secret(metadata=named, data=data))
        ctx.set_condition("Ready", True, "Available")

    @controller.finalize
    async def clean_up(location: BackupStorageLocation, ctx: Context) -> None:
        if fixed:
            secret = await ctx.get(Secret, f"{location.metadata.name}-credentials", fresh=True)
            if secret:
                await ctx.delete(secret)

    return controller


def check(*controllers) -> None:
    assert not testing.simulate([*SAMPLES, testing.deleted(SAMPLES[0])], *controllers).all(Secret)
