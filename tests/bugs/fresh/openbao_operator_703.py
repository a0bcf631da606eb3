"""Recovery from a lock without a Job also clears the trigger, so a requested backup is dropped."""

from hashlib import sha256

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Requeue, Resource, Status, testing
from wakeline.kinds import Job

REPORT = "https://github.com/dc-tec/openbao-operator/pull/703"
TRIGGER = "safes.example.com/trigger-backup"
SAMPLES = [
    {
        "apiVersion": "safes.example.com/v1",
        "kind": "Safe",
        "metadata": {"name": "main"},
        "spec": {"bucket": "backups"},
    }
]


class SafeSpec(Model):
    bucket: str = Field(min_length=1)


class SafeStatus(Status):
    lock: str | None = None


class Safe(Resource, group="safes.example.com", version="v1"):
    spec: SafeSpec
    status: SafeStatus


def requested(safe: Safe) -> str | None:
    if not (trigger := safe.metadata.annotations.get(TRIGGER)):
        return None
    digest = sha256(f"{safe.metadata.name}/{trigger}".encode()).hexdigest()
    return f"backup-{digest[:16]}"


def backup(name: str, bucket: str) -> Job:
    container = client.V1Container(name="backup", image="backup:1", args=[bucket])
    pod = client.V1PodSpec(containers=[container], restart_policy="Never")
    spec = client.V1JobSpec(template=client.V1PodTemplateSpec(spec=pod))
    return Job(metadata=Metadata(name=name), spec=spec)


def finished(job: Job) -> bool:
    conditions = (job.status and job.status.conditions) or []
    return any(each.type in ("Complete", "Failed") and each.status == "True" for each in conditions)


def make(fixed: bool) -> Controller:
    safes = Controller(Safe, owns=[Job])
    safes.depends_on_history(Job)

    @safes.reconcile
    async def reconcile(safe: Safe, ctx: Context) -> Requeue | None:
        status, wanted = safe.status, requested(safe)
        if status.lock:
            job = await ctx.get(Job, status.lock, fresh=True)
            if wanted == status.lock and (job or not fixed):
                del safe.metadata.annotations[TRIGGER]
            if job is None or finished(job):
                status.lock = None
                return Requeue(after=1)
        elif wanted:
            status.lock = wanted
            await ctx.save()
            if not await ctx.get(Job, wanted, fresh=True):
                await ctx.create(backup(wanted, safe.spec.bucket))
            del safe.metadata.annotations[TRIGGER]
        return None

    return safes


def check(*controllers) -> None:
    asked = SAMPLES[0] | {"metadata": {"name": "main", "annotations": {TRIGGER: "monday"}}}
    for effect in range(1, 5):
        ending = testing.simulate([*SAMPLES, asked], *controllers, faults=f"crash-after:{effect}")
        assert len(ending.all(Job)) == 1
