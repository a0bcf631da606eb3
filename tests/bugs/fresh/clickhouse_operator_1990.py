"""A failed write while a StatefulSet is recreated is ignored, so its host stays at 0 replicas."""

from typing import Literal

from kubernetes import client
from pydantic import Field

from wakeline import (
    AlreadyExists,
    ApiError,
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/Altinity/clickhouse-operator/issues/1990"
SAMPLES = [
    {
        "apiVersion": "olap.example.com/v1",
        "kind": "Installation",
        "metadata": {"name": "events"},
        "spec": {"image": "olap:1", "podManagementPolicy": "OrderedReady"},
    }
]


class InstallationSpec(Model):
    image: str = Field(pattern=r"^[a-z0-9][a-z0-9:./-]*$")
    pod_management_policy: Literal["OrderedReady", "Parallel"] = "OrderedReady"


class Installation(Resource, group="olap.example.com", version="v1"):
    spec: InstallationSpec
    status: Status


def host(installation: Installation) -> StatefulSet:
    name, spec = installation.metadata.name, installation.spec
    labels = {"host": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="server", image=spec.image)])
    wanted = client.V1StatefulSetSpec(
        replicas=1,
        service_name=name,
        pod_management_policy=spec.pod_management_policy,
        selector=client.V1LabelSelector(match_labels=labels),
        template=client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    )
    return StatefulSet(metadata=Metadata(name=name), spec=wanted)


async def scale_down_and_delete(live: StatefulSet, ctx: Context) -> None:
    await ctx.patch(
        live,
        {"metadata": {"resourceVersion": live.metadata.resource_version}, "spec": {"replicas": 0}},
    )
    await ctx.delete(live)


def make(fixed: bool) -> Controller:
    installations = Controller(Installation, owns=[StatefulSet])

    @installations.reconcile
    async def reconcile(installation: Installation, ctx: Context) -> None:
        wanted = host(installation)
        live = next(iter(await ctx.children(StatefulSet, fresh=True)), None)
        completed = any(
            each.type == "Completed"
            and each.observed_generation == installation.metadata.generation
            for each in installation.status.conditions
        )
        if not live or live.spec.pod_management_policy == wanted.spec.pod_management_policy:
            await ctx.ensure(wanted)
        elif not completed:
            stopped = await ctx.patch(live, {"spec": {"replicas": 0}})
            try:
                await scale_down_and_delete(stopped, ctx)
            except ApiError:
                if fixed:
                    raise
            try:
                await ctx.create(wanted)
            except AlreadyExists:
                if fixed:
                    raise
            else:
                await ctx.ensure(wanted)
        ctx.set_condition("Completed", True, "Reconciled")

    return installations


def check(*controllers) -> None:
    edited = SAMPLES[0] | {"spec": {"image": "olap:1", "podManagementPolicy": "Parallel"}}
    # The write that matters is one of the first few conditional ones.
    for occasion in range(1, 7):
        ending = testing.simulate([*SAMPLES, edited], *controllers, faults=f"conflict:{occasion}")
        assert ending.get(StatefulSet, "events").spec.replicas == 1
