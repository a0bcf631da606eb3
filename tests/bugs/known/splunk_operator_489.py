"""A new Standalone with apps and several replicas fails on its StatefulSet before it makes it."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import ConfigMap, StatefulSet

REPORT = "https://github.com/splunk/splunk-operator/pull/489"
SAMPLES = [
    {
        "apiVersion": "splunk.example.com/v1",
        "kind": "Standalone",
        "metadata": {"name": "single"},
        "spec": {},
    }
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")


class StandaloneSpec(Model):
    replicas: int = Field(default=1, ge=1, le=9)
    apps: list[str] = Field(default=[], max_length=20)


class StandaloneStatus(Status):
    installed: list[str] = Field(default=[])


class Standalone(Resource, group="splunk.example.com", version="v1", rules=[NAME]):
    spec: StandaloneSpec
    status: StandaloneStatus


def workload(labels: dict[str, str], replicas: int, container: dict) -> dict:
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def is_up(servers: StatefulSet) -> bool:
    status = servers.status
    counts = status.replicas, status.ready_replicas, status.updated_replicas
    is_current = status.observed_generation == servers.metadata.generation
    return is_current and all((each or 0) == servers.spec.replicas for each in counts)


async def list_pending(splunk: Standalone, ctx: Context) -> None:
    pending = [app for app in splunk.spec.apps if app not in splunk.status.installed]
    named = Metadata(name=splunk.metadata.name)
    await ctx.ensure(ConfigMap(metadata=named, data={"pending": "\n".join(pending)}))


def make(fixed: bool) -> Controller:
    controller = Controller(Standalone, owns=[StatefulSet, ConfigMap])

    @controller.reconcile
    async def reconcile(splunk: Standalone, ctx: Context) -> None:
        name, wanted = splunk.metadata.name, splunk.spec
        if wanted.apps and wanted.replicas > 1:
            current = await ctx.get(StatefulSet, name)
            if (fixed and current is None) or current.spec.replicas < wanted.replicas:
                splunk.status.installed = []  # New Pods need every app.
                await ctx.save()
        await list_pending(splunk, ctx)
        container = {"name": "splunk", "image": "splunk:8.2", "args": ["--apps", *wanted.apps]}
        spec = workload({"splunk": name}, wanted.replicas, container)
        ready = is_up(await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec)))
        if ready:
            splunk.status.installed = wanted.apps
            await list_pending(splunk, ctx)
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    steps = [SAMPLES[0] | {"spec": {"replicas": 2, "apps": ["audit"]}}]
    ending = testing.simulate(steps, *controllers, allow_failure=True)
    assert ending.get(Standalone, "single").status.installed == ["audit"]
