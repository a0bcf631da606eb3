"""The At controller: run a command in a Pod, once, at a time.

The resource is that of programming-kubernetes/cnat.
"""

import shlex
from typing import Annotated, Literal

from kubernetes import client
from pydantic import AwareDatetime, Field

from wakeline import (
    Column,
    Context,
    Controller,
    Metadata,
    Model,
    PermanentError,
    Requeue,
    Resource,
    Status,
    describe,
)
from wakeline.kinds import Pod

__all__ = ["At", "ats"]

_WITH_OFFSET = r"^\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]\d\d:\d\d)$"
_NOBODY = 65534


class AtSpec(Model):
    schedule: Annotated[AwareDatetime, Field(json_schema_extra={"pattern": _WITH_OFFSET})]
    """When to run, such as 2019-04-12T10:12:00Z. A time in the past means at once."""
    command: Annotated[str, Field(pattern=r"\S")]
    """Split as a shell would split it. No shell runs it."""
    image: str = "busybox"


class AtStatus(Status):
    phase: Literal["PENDING", "RUNNING", "DONE"] = "PENDING"
    result: Literal["Succeeded", "Failed", "Lost"] | None = None
    """Lost means that the Pod was deleted before it was seen to end."""
    message: str | None = None


class At(
    Resource,
    group="cnat.programming-kubernetes.info",
    version="v1alpha1",
    columns=[
        Column("Schedule", ".spec.schedule"),
        Column("Phase", ".status.phase"),
        Column("Result", ".status.result"),
    ],
):
    """A command to run once, at a given time."""

    spec: AtSpec
    status: AtStatus


ats = Controller(At, owns=[Pod])
ats.depends_on_history(At)  # It runs once, so an edit after that changes nothing.


@ats.reconcile
async def run_when_due(at: At, ctx: Context) -> Requeue | None:
    if at.status.phase == "DONE":
        return None
    pod = await ctx.get(Pod, f"{at.metadata.name}-pod")
    if pod is None or not pod.is_owned_by(at):
        if at.status.phase == "RUNNING":
            at.status.phase, at.status.result = "DONE", "Lost"
            return None
        wanted, at.status.message = pod_for(at), None
        if ctx.now() < at.spec.schedule:
            return Requeue(at=at.spec.schedule)
        pod = await ctx.ensure(wanted)
        ctx.event("Started", f"Created the Pod {pod.metadata.name}")
    at.status.phase, at.status.message = "RUNNING", None
    if pod.status.phase == "Succeeded":
        at.status.phase, at.status.result = "DONE", "Succeeded"
    elif pod.status.phase == "Failed":
        at.status.phase, at.status.result, at.status.message = "DONE", "Failed", _why(pod)
    return None


@ats.on_error
async def report_failure(at: At, error: Exception, ctx: Context) -> None:
    at.status.message = describe(error)


def pod_for(at: At) -> Pod:
    try:
        words = shlex.split(at.spec.command)
    except ValueError as error:
        raise PermanentError(f"spec.command: {str(error).lower()}", reason="Invalid") from None
    container = client.V1Container(
        name="command",
        image=at.spec.image,
        command=[word.replace("$", "$$") for word in words],  # The kubelet would expand $(X).
        security_context=client.V1SecurityContext(
            allow_privilege_escalation=False, capabilities=client.V1Capabilities(drop=["ALL"])
        ),
    )
    spec = client.V1PodSpec(
        containers=[container],
        restart_policy="Never",
        automount_service_account_token=False,
        enable_service_links=False,
        security_context=client.V1PodSecurityContext(
            run_as_non_root=True,
            run_as_user=_NOBODY,
            seccomp_profile=client.V1SeccompProfile(type="RuntimeDefault"),
        ),
    )
    return Pod(metadata=Metadata(name=f"{at.metadata.name}-pod"), spec=spec)


def _why(pod: Pod) -> str:
    for each in pod.status.container_statuses or ():
        if each.state and each.state.terminated:
            return f"the command exited with code {each.state.terminated.exit_code}"
    return "the Pod failed"
