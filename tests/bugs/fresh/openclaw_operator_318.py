"""An update stops the server for a backup, then waits for its health without starting it again."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, query, testing
from wakeline.kinds import Job, StatefulSet

REPORT = "https://github.com/paperclipinc/openclaw-operator/pull/318"
SAMPLES = [
    {
        "apiVersion": "agents.example.com/v1",
        "kind": "Assistant",
        "metadata": {"name": "home"},
        "spec": {"version": 1},
    }
]


class AssistantSpec(Model):
    version: int = Field(ge=1, le=99)
    auto_update: bool = False
    backup_before_update: bool = True


class AssistantStatus(Status):
    version: int | None = None
    pending_version: int | None = None


class Assistant(Resource, group="agents.example.com", version="v1"):
    spec: AssistantSpec
    status: AssistantStatus


class Releases:
    @query
    async def newest(self) -> int: ...


class FakeReleases:
    def newest(self) -> int:
        return 2


def server(name: str, version: int, replicas: int) -> StatefulSet:
    labels = {"assistant": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=f"agent:{version}")])
    spec = client.V1StatefulSetSpec(
        replicas=replicas,
        service_name=name,
        selector=client.V1LabelSelector(match_labels=labels),
        template=client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    )
    return StatefulSet(metadata=Metadata(name=name), spec=spec)


def backup(name: str) -> Job:
    container = client.V1Container(name="backup", image="backup:1")
    pod = client.V1PodSpec(containers=[container], restart_policy="Never")
    spec = client.V1JobSpec(template=client.V1PodTemplateSpec(spec=pod))
    return Job(metadata=Metadata(name=f"{name}-backup"), spec=spec)


def at_rest(workload: StatefulSet, replicas: int) -> bool:
    status = workload.status
    if not status or status.observed_generation != workload.metadata.generation:
        return False
    counts = (status.replicas, status.ready_replicas, status.updated_replicas)
    return all((count or 0) == replicas for count in counts)


def make(fixed: bool) -> Controller:
    assistants = Controller(
        Assistant,
        owns=[StatefulSet, Job],
        services={Releases: Releases()},
        fakes={Releases: FakeReleases},
    )

    @assistants.reconcile
    async def reconcile(assistant: Assistant, ctx: Context) -> Poll:
        name, spec, status = assistant.metadata.name, assistant.spec, assistant.status
        newest = await ctx.service(Releases).newest() if spec.auto_update else 0
        if newest <= spec.version:
            status.version, status.pending_version = spec.version, None
        elif status.version != newest:
            status.version, status.pending_version = status.version or spec.version, newest

        if status.pending_version not in (None, status.version):
            if spec.backup_before_update:
                ctx.set_condition("Ready", False, "BackingUp")
                if not at_rest(await ctx.ensure(server(name, status.version, 0)), 0):
                    return Poll(after=10, pending=True)
                job = await ctx.ensure(backup(name))
                conditions = (job.status and job.status.conditions) or []
                if any(each.type == "Failed" and each.status == "True" for each in conditions):
                    await ctx.delete(job)
                if not (job.status and job.status.succeeded):
                    return Poll(after=10, pending=True)
            status.version = status.pending_version
            await ctx.save()

        replicas = 1
        if not fixed and status.pending_version and (live := await ctx.get(StatefulSet, name)):
            replicas = live.spec.replicas
        healthy = at_rest(await ctx.ensure(server(name, status.version, replicas)), 1)
        await ctx.prune()
        if healthy:
            status.pending_version = None
        ctx.set_condition("Ready", healthy, "Running" if healthy else "Starting")
        return Poll(after=3600)

    return assistants


def check(*controllers) -> None:
    updating = SAMPLES[0] | {"spec": {"version": 1, "autoUpdate": True}}
    ending = testing.simulate([*SAMPLES, updating], *controllers)
    assert ending.get(Assistant, "home").status.version == 2
    assert ending.get(StatefulSet, "home").status.ready_replicas == 1
