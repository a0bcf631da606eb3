"""A change during a sync is written to the Job's immutable template, so every reconcile fails."""

from hashlib import sha256

from pydantic import Field

from wakeline import (
    ApiError,
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    Resource,
    Rule,
    Status,
    testing,
)
from wakeline.kinds import Job

REPORT = "https://github.com/backube/volsync/issues/291"
API = {"apiVersion": "volsync.example.com/v1", "kind": "ReplicationSource"}
SPEC = {"address": "backup.example.com", "trigger": "first"}
SAMPLES = [API | {"metadata": {"name": "data"}, "spec": SPEC}]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")


class SourceSpec(Model):
    address: str = Field(min_length=1)
    trigger: str = Field(min_length=1)
    """Each new value asks for one sync."""
    mover_image: str = Field(default="volsync:0.4", pattern=r"^[a-z0-9][-a-z0-9./:]*$")


class SourceStatus(Status):
    last_trigger: str | None = None


class ReplicationSource(Resource, group="volsync.example.com", version="v1", rules=[NAME]):
    spec: SourceSpec
    status: SourceStatus


def mover_for(source: ReplicationSource) -> Job:
    run = sha256(source.spec.trigger.encode()).hexdigest()[:8]
    mover = {"name": "rsync", "image": source.spec.mover_image, "args": [source.spec.address]}
    template = {"spec": {"restartPolicy": "Never", "containers": [mover]}}
    return Job(metadata=Metadata(name=f"{source.metadata.name}-{run}"), spec={"template": template})


def make(fixed: bool) -> Controller:
    controller = Controller(ReplicationSource, owns=[Job])

    @controller.reconcile
    async def reconcile(source: ReplicationSource, ctx: Context) -> Poll | None:
        if source.status.last_trigger != source.spec.trigger:
            wanted = mover_for(source)
            try:
                job = await ctx.ensure(wanted)
            except ApiError as error:
                if not fixed or "immutable" not in str(error):
                    raise
                for outdated in await ctx.children(Job, fresh=True):
                    await ctx.delete(outdated)
                ctx.set_condition("Ready", False, "Restarting")
                return Poll(after=1, pending=True)
            if not job.status.succeeded:
                await ctx.prune()
                ctx.set_condition("Ready", False, "MoverFailed" if job.status.failed else "Syncing")
                return None
            source.status.last_trigger = source.spec.trigger
            await ctx.save()
        for job in await ctx.children(Job):
            await ctx.delete(job)
        ctx.set_condition("Ready", True, "Synced")
        return None

    return controller


def check(*controllers) -> None:
    # The first mover never starts, so its Job is still there when the image changes.
    images = "volsync:missing", "volsync:0.5"
    steps = [SAMPLES[0] | {"spec": SPEC | {"moverImage": each}} for each in images]
    ending = testing.simulate(steps, *controllers, allow_failure=True)
    assert ending.get(ReplicationSource, "data").status.last_trigger == "first"
