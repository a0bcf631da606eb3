"""An error in copying the source volume is dropped, so the sync stalls with no report or retry."""

from hashlib import sha256
from typing import Literal

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Rule,
    Status,
    testing,
)
from wakeline.kinds import Job, PersistentVolumeClaim

REPORT = "https://github.com/backube/volsync/pull/1455"
API = {"apiVersion": "volsync.example.com/v1", "kind": "ReplicationSource"}
DISK = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
SPEC = {"sourceClaim": "data", "trigger": "first", "copyMethod": "Clone"}
CLAIM = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
SAMPLES = [CLAIM | {"spec": DISK}, API | {"metadata": {"name": "backup"}, "spec": SPEC}]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")


class SourceSpec(Model):
    source_claim: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")
    trigger: str = Field(min_length=1)  # Each new value asks for one sync.
    copy_method: Literal["Direct", "Clone"] | None = None


class SourceStatus(Status):
    last_trigger: str | None = None


class ReplicationSource(Resource, group="volsync.example.com", version="v1", rules=[NAME]):
    spec: SourceSpec
    status: SourceStatus


async def copy_of(spec: SourceSpec, claim: PersistentVolumeClaim, name: str, ctx: Context) -> str:
    if spec.copy_method is None:
        raise ReconcileError("copyMethod must be Direct or Clone")
    if spec.copy_method == "Direct":
        return spec.source_claim
    origin = {"dataSource": {"kind": "PersistentVolumeClaim", "name": spec.source_claim}}
    clone = DISK | origin | {"resources": claim.spec.resources}
    await ctx.ensure(PersistentVolumeClaim(metadata=Metadata(name=name), spec=clone))
    return name


def make(fixed: bool) -> Controller:
    controller = Controller(ReplicationSource, owns=[Job, PersistentVolumeClaim])
    controller.watches(PersistentVolumeClaim, named_by="spec.sourceClaim")

    @controller.reconcile
    async def reconcile(source: ReplicationSource, ctx: Context) -> Poll | None:
        if (spec := source.spec).trigger == source.status.last_trigger:
            ctx.set_condition("Ready", True, "Synced")
            return await ctx.prune()
        if (claim := await ctx.get(PersistentVolumeClaim, spec.source_claim)) is None:
            raise ReconcileError(f"there is no claim {spec.source_claim}")
        run = f"{spec.trigger} {spec.copy_method} {claim.metadata.uid}"
        name = f"{source.metadata.name}-{sha256(run.encode()).hexdigest()[:8]}"
        try:
            volume = await copy_of(spec, claim, name, ctx)
        except ReconcileError:
            if fixed:
                raise
            return ctx.set_condition("Ready", False, "Syncing")
        pod = {"restartPolicy": "Never", "containers": [{"name": "mover", "image": "restic:0.17"}]}
        pod["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": volume}}]
        job = await ctx.ensure(Job(metadata=Metadata(name=name), spec={"template": {"spec": pod}}))
        if job.status.succeeded:
            source.status.last_trigger = spec.trigger
        ctx.set_condition("Ready", False, "MoverFailed" if job.status.failed else "Syncing")
        return Poll(after=1) if job.status.succeeded else await ctx.prune()

    return controller


def check(*controllers) -> None:
    vague = SAMPLES[1] | {"spec": {"sourceClaim": "data", "trigger": "first"}}
    ending = testing.simulate([SAMPLES[0], vague], *controllers)
    assert "copyMethod" in str(ending.get(ReplicationSource, "backup").status.conditions)
