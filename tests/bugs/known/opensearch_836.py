"""Healthy Pods are counted in all namespaces, so a namesake blocks a rolling restart."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Pod, StatefulSet

REPORT = "https://github.com/opensearch-project/opensearch-k8s-operator/pull/836"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "OpenSearch", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 3}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Spec(Model):
    replicas: int = Field(default=3, ge=1, le=5)
    image: str = Field(default="opensearch:2", pattern=r"^[a-z]+(:[a-z0-9][a-z0-9.]*)?$")


class OpenSearch(Resource, group="example.com", version="v1", rules=[NAME]):
    spec: Spec
    status: Status


def servers(name: str, replicas: int, pod: dict, **more) -> StatefulSet:
    labels = {"opensearch": name}
    spec = {"replicas": replicas, "serviceName": name, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    spec["updateStrategy"] = {"type": "OnDelete"}
    return StatefulSet(metadata=Metadata(name=name), spec=spec | more)


def is_up(pod: Pod) -> bool:
    ready = any(c.type == "Ready" and c.status == "True" for c in pod.status.conditions or [])
    return ready and not pod.metadata.deletion_timestamp


def make(fixed: bool) -> Controller:
    controller = Controller(OpenSearch, owns=[StatefulSet], writes=[Pod])
    controller.watches(Pod, lambda pod: [pod.metadata.labels["opensearch"]], selector="opensearch")

    @controller.reconcile
    async def reconcile(cluster: OpenSearch, ctx: Context) -> None:
        name, image = cluster.metadata.name, cluster.spec.image
        template = {"containers": [{"name": "opensearch", "image": image}]}
        await ctx.ensure(servers(name, cluster.spec.replicas, template))
        pods = await ctx.list(
            Pod, namespace=cluster.metadata.namespace, labels={"opensearch": name}
        )
        outdated = sorted((p for p in pods if p.spec.containers[0].image != image), key=is_up)
        counted = pods if fixed else await ctx.list(Pod, labels={"opensearch": name})
        may_restart = sum(map(is_up, counted)) == cluster.spec.replicas
        for pod in outdated[:1]:
            if not pod.metadata.deletion_timestamp and (may_restart or not is_up(pod)):
                await ctx.delete(pod)
        ready = not outdated and sum(map(is_up, pods)) == cluster.spec.replicas
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    namesake = SAMPLES[0] | {"metadata": {"name": "main", "namespace": "other"}}
    upgrade = SAMPLE | {"spec": {"replicas": 3, "image": "opensearch:3"}}
    ending = testing.simulate([*SAMPLES, namesake, upgrade], *controllers)
    pods = [pod for pod in ending.all(Pod) if pod.metadata.namespace == "default"]
    assert {pod.spec.containers[0].image for pod in pods} == {"opensearch:3"}
