"""A CronJob runs a Job on a schedule, in UTC, as in kubebuilder's tutorial. It needs `cronsim`.

v1alpha1 has the schedule as one line, and v1 has a field for each of its five parts.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Literal

from cronsim import CronSim, CronSimError
from kubernetes.client import V1JobTemplateSpec
from pydantic import AwareDatetime, Field

from wakeline import (
    AlreadyExists,
    Context,
    Controller,
    Denied,
    Metadata,
    Model,
    Requeue,
    Resource,
    Status,
)
from wakeline.kinds import Job

LONGEST_NAME = 52
"""A Job's name is a label, of 63 characters at most, and we add the time to ours."""


class CommonSpec(Model):
    job_template: V1JobTemplateSpec
    concurrency_policy: Literal["Allow", "Forbid", "Replace"] = "Allow"
    starting_deadline_seconds: int | None = Field(default=None, ge=1)
    """A run that is later than this is skipped."""
    suspend: bool = False
    history_limit: int = Field(default=3, ge=0)
    """How many finished Jobs to keep."""


class Schedule(Model):
    minute: str = Field(default="*", pattern=r"^[^ ]+$")
    hour: str = Field(default="*", pattern=r"^[^ ]+$")
    day_of_month: str = Field(default="*", pattern=r"^[^ ]+$")
    month: str = Field(default="*", pattern=r"^[^ ]+$")
    day_of_week: str = Field(default="*", pattern=r"^[^ ]+$")

    def __str__(self) -> str:
        return " ".join(getattr(self, name) for name in Schedule.model_fields)


class CronJobSpec(CommonSpec):
    schedule: Schedule


class OldCronJobSpec(CommonSpec):
    schedule: str = Field(pattern=r"^[^ ]+( [^ ]+){4}$")


class CronJobStatus(Status):
    active: list[str] = Field(default_factory=list)
    last_schedule_time: AwareDatetime | None = None


class CronJob(Resource, group="batch.example.com", version="v1"):
    spec: CronJobSpec
    status: CronJobStatus


class OldCronJob(Resource, group="batch.example.com", version="v1alpha1", kind="CronJob"):
    spec: OldCronJobSpec
    status: CronJobStatus


def to_v1(old: OldCronJob) -> CronJob:
    parts = dict(zip(Schedule.model_fields, old.spec.schedule.split(" "), strict=True))
    spec = CronJobSpec.model_validate(dict(old.spec) | {"schedule": parts})
    return CronJob(spec=spec, status=old.status)


def to_v1alpha1(new: CronJob) -> OldCronJob:
    spec = OldCronJobSpec.model_validate(dict(new.spec) | {"schedule": str(new.spec.schedule)})
    return OldCronJob(spec=spec, status=new.status)


cronjobs = Controller(CronJob, owns=[Job])
cronjobs.serves(OldCronJob, to_hub=to_v1, from_hub=to_v1alpha1, deprecated=True)


@cronjobs.default
def default(cron: CronJob) -> None:
    """A Pod's own default is Always, which no Job may have."""
    if (job := cron.spec.job_template.spec) and (pod := job.template.spec):
        pod.restart_policy = pod.restart_policy or "OnFailure"


@cronjobs.validate
def validate(cron: CronJob, old: CronJob | None) -> None:
    if len(cron.metadata.name) > LONGEST_NAME:
        raise Denied(f"metadata.name may have {LONGEST_NAME} characters at most")
    if cron.spec.job_template.spec is None:
        raise Denied("spec.jobTemplate.spec is required")
    try:
        CronSim(str(cron.spec.schedule), datetime.fromisoformat("2000-01-01T00:00Z"))
    except CronSimError as error:
        raise Denied(f"spec.schedule: {str(error).lower()}") from None


@cronjobs.reconcile
async def reconcile(cron: CronJob, ctx: Context) -> Requeue | None:
    jobs = await ctx.children(Job)  # By name, and so oldest first.
    active = [job for job in jobs if not has_finished(job)]
    finished = [job for job in jobs if has_finished(job)]
    for job in finished[: max(0, len(finished) - cron.spec.history_limit)]:
        await ctx.delete(job)
    policy, due = cron.spec.concurrency_policy, run_that_is_due(cron, ctx.now())
    if due and not (active and policy == "Forbid"):
        job = job_for(cron, due)
        for other in active if policy == "Replace" else ():
            if other.metadata.name != job.metadata.name:
                await ctx.delete(other)
        with suppress(AlreadyExists):  # A crash came between the creation and the status.
            await ctx.create(job)
        cron.status.last_schedule_time = due
    cron.status.active = [j.metadata.name for j in await ctx.children(Job) if not has_finished(j)]
    upcoming = next(CronSim(str(cron.spec.schedule), ctx.now()), None)
    return Requeue(at=upcoming) if upcoming and not cron.spec.suspend else None


def run_that_is_due(cron: CronJob, now: datetime) -> datetime | None:
    """Of several that were missed, only the last."""
    earlier = CronSim(str(cron.spec.schedule), now + timedelta(seconds=1), reverse=True)
    last, since = next(earlier, None), cron.status.last_schedule_time
    if (
        cron.spec.suspend
        or last is None
        or last <= (since or cron.metadata.creation_timestamp or now)
    ):
        return None
    deadline = cron.spec.starting_deadline_seconds
    return None if deadline and (now - last).total_seconds() > deadline else last


def job_for(cron: CronJob, due: datetime) -> Job:
    template = cron.spec.job_template
    assert template.spec is not None
    metadata = Metadata(name=f"{cron.metadata.name}-{int(due.timestamp())}")
    if template.metadata:
        metadata.labels = template.metadata.labels or {}
        metadata.annotations = template.metadata.annotations or {}
    return Job(metadata=metadata, spec=template.spec)


def has_finished(job: Job) -> bool:
    conditions = job.status.conditions or ()
    return any(each.type in ("Complete", "Failed") and each.status == "True" for each in conditions)
