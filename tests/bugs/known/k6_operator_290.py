"""A test run stays in its first stage for ever if the Job that inspects its script fails."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Job

REPORT = "https://github.com/grafana/k6-operator/issues/290"
SCRIPT = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "script"},
    "data": {"test.js": "export default function () {}"},
}
RUN = {
    "apiVersion": "k6.io/v1alpha1",
    "kind": "TestRun",
    "metadata": {"name": "sample"},
    "spec": {"configMap": "script"},
}
SAMPLES = [SCRIPT, RUN]


class RunSpec(Model):
    config_map: Annotated[
        str,
        Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,50}[a-z0-9])?$"),
        Rule("self == oldSelf", "a run cannot change"),
    ]


class RunStatus(Status):
    stage: str | None = None


class TestRun(Resource, group="k6.io", version="v1alpha1"):
    spec: RunSpec
    status: RunStatus


def job(run: TestRun, verb: str, retries: int | None) -> Job:
    mounts, args = [{"name": "script", "mountPath": "/test"}], [verb, "/test/test.js"]
    pod = {
        "restartPolicy": "Never",
        "containers": [{"name": "k6", "image": "grafana/k6", "args": args, "volumeMounts": mounts}],
        "volumes": [{"name": "script", "configMap": {"name": run.spec.config_map}}],
    }
    spec = {"backoffLimit": retries, "template": {"spec": pod}}
    return Job(metadata=Metadata(name=f"{run.metadata.name}-{verb}"), spec=spec)


def outcome(child: Job) -> str | None:
    held = {each.type for each in child.status.conditions or [] if each.status == "True"}
    return next((each for each in ("Complete", "Failed") if each in held), None)


def make(fixed: bool) -> Controller:
    runs = Controller(TestRun, owns=[Job])

    @runs.reconcile
    async def reconcile(run: TestRun, ctx: Context) -> None:
        if run.status.stage in ("finished", "error"):
            return
        inspected = outcome(await ctx.ensure(job(run, "inspect", retries=0)))
        if fixed and inspected == "Failed":
            run.status.stage = "error"
        elif inspected != "Complete":
            run.status.stage = "initialization"
        else:
            result = outcome(await ctx.ensure(job(run, "run", retries=0)))
            run.status.stage = {"Complete": "finished", "Failed": "error", None: "started"}[result]

    return runs


def check(*controllers) -> None:
    ending = testing.simulate([testing.failing(Job, "sample-inspect"), *SAMPLES], *controllers)
    assert ending.get(TestRun, "sample").status.stage == "error"
