"""A volume's backup takes its parent from any storage location, and not only from its own."""

from typing import Annotated

from kubernetes import client

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Job

REPORT = "https://github.com/velero-io/velero/pull/5175"


class VolumeBackupSpec(Model):
    claim: Annotated[str, Rule("self == oldSelf", "it cannot change")]
    location: Annotated[str, Rule("self == oldSelf", "it cannot change")]


class VolumeBackupStatus(Status):
    done: bool = False


class VolumeBackup(Resource, group="velero.example.com", version="v1"):
    spec: VolumeBackupSpec
    status: VolumeBackupStatus


def manifest(kind: str, name: str, **spec) -> dict:
    version = "velero.example.com/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


SAMPLES = [manifest("VolumeBackup", "first", claim="data", location="default")]


def job(name: str, image: str, args: list[str]) -> Job:
    container = client.V1Container(name="main", image=image, args=args)
    pod = client.V1PodSpec(containers=[container], restart_policy="Never")
    spec = client.V1JobSpec(template=client.V1PodTemplateSpec(spec=pod))
    return Job(metadata=Metadata(name=name), spec=spec)


def make(fixed: bool) -> Controller:
    backups = Controller(VolumeBackup, owns=[Job], reads=[VolumeBackup])

    async def parent_of(backup: VolumeBackup, ctx: Context) -> str:
        earlier = [
            (each.metadata.creation_timestamp, each.metadata.name)
            for each in await ctx.list(VolumeBackup, namespace=backup.metadata.namespace)
            if each.status.done and each.spec.claim == backup.spec.claim
            if not fixed or each.spec.location == backup.spec.location
        ]
        return max(earlier)[1] if earlier else ""

    @backups.reconcile
    async def reconcile(backup: VolumeBackup, ctx: Context) -> None:
        if backup.status.done:
            return
        jobs = await ctx.children(Job)
        if not jobs:
            args = [
                backup.spec.claim,
                backup.spec.location,
                f"--parent={await parent_of(backup, ctx)}",
            ]
            jobs = [await ctx.ensure(job(backup.metadata.name, "restic:0.13", args))]
        status = jobs[0].status
        backup.status.done = bool(status.succeeded)
        has_failed = any(c.type == "Failed" and c.status == "True" for c in status.conditions or [])
        reason = "Completed" if backup.status.done else "Failed" if has_failed else "Running"
        ctx.set_condition("Ready", backup.status.done, reason)

    return backups


def check(*controllers) -> None:
    second = manifest("VolumeBackup", "second", claim="data", location="offsite")
    ending = testing.simulate([*SAMPLES, second], *controllers)
    assert ending.get(Job, "second").spec.template.spec.containers[0].args[-1] == "--parent="
