"""The port of an image's registry is reported as the version of Solr."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/apache/solr-operator/pull/450"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "Solr", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 3, "tag": "8.11"}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Spec(Model):
    replicas: int = Field(default=3, ge=1, le=5)
    repository: str = Field(default="solr", pattern=r"^([a-z]+(\.[a-z]+)*(:[0-9]+)?/)?[a-z]+$")
    tag: str = Field(default="8.11", pattern=r"^[a-z0-9][a-z0-9.]{0,20}$")


class SolrStatus(Status):
    version: str | None = None


class Solr(Resource, group="example.com", version="v1", rules=[NAME]):
    spec: Spec
    status: SolrStatus


def servers(name: str, replicas: int, pod: dict, **more) -> StatefulSet:
    labels = {"solr": name}
    spec = {"replicas": replicas, "serviceName": name, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    return StatefulSet(metadata=Metadata(name=name), spec=spec | more)


def is_ready(group: StatefulSet) -> bool:
    counts = {group.status.ready_replicas, group.status.updated_replicas, group.status.replicas}
    is_current = group.status.observed_generation == group.metadata.generation
    return is_current and counts == {group.spec.replicas}


def make(fixed: bool) -> Controller:
    controller = Controller(Solr, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(solr: Solr, ctx: Context) -> None:
        pod = {"containers": [{"name": "solr", "image": f"{solr.spec.repository}:{solr.spec.tag}"}]}
        group = await ctx.ensure(servers(solr.metadata.name, solr.spec.replicas, pod))
        parts = group.spec.template.spec.containers[0].image.split(":")
        solr.status.version = parts[-1] if fixed else parts[1]
        ready = is_ready(group)
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    private = SAMPLE | {"spec": {"repository": "registry.example:5000/solr", "tag": "8.11"}}
    assert testing.simulate([private], *controllers).get(Solr, "main").status.version == "8.11"
