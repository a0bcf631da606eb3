"""A load test whose Job has failed is reported as running for ever."""

from typing import Annotated

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Job

REPORT = "https://github.com/verfio/fortio-operator/issues/21"
SAMPLES = [
    {
        "apiVersion": "fortio.example.com/v1",
        "kind": "LoadTest",
        "metadata": {"name": "home"},
        "spec": {"url": "https://example.com"},
    }
]


class LoadSpec(Model):
    url: Annotated[
        str, Field(min_length=1, max_length=200), Rule("self == oldSelf", "it cannot change")
    ]


class LoadStatus(Status):
    result: str = "Running"


class LoadTest(Resource, group="fortio.example.com", version="v1"):
    spec: LoadSpec
    status: LoadStatus


def make(fixed: bool) -> Controller:
    runs = Controller(LoadTest, owns=[Job])

    @runs.reconcile
    async def run(load: LoadTest, ctx: Context) -> None:
        if load.status.result != "Running":
            return
        pod = client.V1PodSpec(
            restart_policy="Never",
            containers=[
                client.V1Container(name="fortio", image="fortio:1", args=["load", load.spec.url])
            ],
        )
        job = await ctx.ensure(
            Job(
                metadata=Metadata(name=load.metadata.name),
                spec=client.V1JobSpec(backoff_limit=1, template=client.V1PodTemplateSpec(spec=pod)),
            )
        )
        holding = {each.type for each in job.status.conditions or [] if each.status == "True"}
        if "Complete" in holding:
            load.status.result = "Succeeded"
        elif fixed and "Failed" in holding:
            load.status.result = "Failed"

    return runs


def check(*controllers) -> None:
    ending = testing.simulate([testing.failing(Job, "home"), *SAMPLES], *controllers)
    assert ending.get(LoadTest, "home").status.result == "Failed"
