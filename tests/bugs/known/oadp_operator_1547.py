"""A backup location that is taken out of the spec stays in the cluster."""

from typing import Literal

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/openshift/oadp-operator/pull/1547"
SAMPLES = [
    {
        "apiVersion": "oadp.example.com/v1",
        "kind": "DataProtection",
        "metadata": {"name": "velero"},
        "spec": {"backupLocations": [{"provider": "aws", "bucket": "backups"}]},
    }
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")
StorageLocation = Resource.untyped("velero.io/v1", "BackupStorageLocation")


class Location(Model):
    provider: Literal["aws", "gcp", "azure"]
    bucket: str = Field(min_length=1)


class ProtectionSpec(Model):
    backup_locations: list[Location] = Field(min_length=1, max_length=9)


class DataProtection(Resource, group="oadp.example.com", version="v1", rules=[NAME]):
    spec: ProtectionSpec
    status: Status


def workload(labels: dict[str, str], replicas: int, container: dict) -> dict:
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def make(fixed: bool) -> Controller:
    controller = Controller(DataProtection, owns=[Deployment, StorageLocation])

    @controller.reconcile
    async def reconcile(app: DataProtection, ctx: Context) -> None:
        name = app.metadata.name
        for number, location in enumerate(app.spec.backup_locations, 1):
            spec = {"provider": location.provider, "objectStorage": {"bucket": location.bucket}}
            await ctx.ensure(StorageLocation(metadata=Metadata(name=f"{name}-{number}"), spec=spec))
        spec = workload({"velero": name}, 1, {"name": "velero", "image": "velero:1.14"})
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        if fixed:
            await ctx.prune()
        ctx.set_condition("Reconciled", True, "Complete")

    return controller


def check(*controllers) -> None:
    locations = [*SAMPLES[0]["spec"]["backupLocations"], {"provider": "gcp", "bucket": "spare"}]
    steps = [SAMPLES[0] | {"spec": {"backupLocations": locations}}, *SAMPLES]
    assert len(testing.simulate(steps, *controllers).all(StorageLocation)) == 1
