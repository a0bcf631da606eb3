"""An update looks for the data volume by its default name, and crashes if the claim has another."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Pod, StatefulSet

REPORT = "https://github.com/apache/solr-operator/pull/481"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "Solr", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 3}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Spec(Model):
    replicas: int = Field(default=3, ge=1, le=5)
    image: str = Field(default="solr:8", pattern=r"^[a-z]+(:[a-z0-9][a-z0-9.]*)?$")
    persistent: Annotated[bool, Rule("self == oldSelf", "it cannot change")] = True
    volume: Annotated[str, Rule("self == oldSelf")] = Field(default="data", pattern="^[a-z]{1,9}$")


class Solr(Resource, group="example.com", version="v1", rules=[NAME]):
    spec: Spec
    status: Status


def servers(name: str, solr: Spec) -> StatefulSet:
    labels, pod = {"solr": name}, {"containers": [{"name": "solr", "image": solr.image}]}
    spec = {"replicas": solr.replicas, "serviceName": name, "selector": {"matchLabels": labels}}
    if solr.persistent:
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "5Gi"}}}
        spec["volumeClaimTemplates"] = [{"metadata": {"name": solr.volume}, "spec": claim}]
        policy = {"whenDeleted": "Delete", "whenScaled": "Delete"}
        spec["persistentVolumeClaimRetentionPolicy"] = policy
    else:
        pod["volumes"] = [{"name": solr.volume, "emptyDir": {}}]
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    spec["updateStrategy"] = {"type": "OnDelete"}
    return StatefulSet(metadata=Metadata(name=name), spec=spec)


def is_up(pod: Pod) -> bool:
    ready = any(c.type == "Ready" and c.status == "True" for c in pod.status.conditions or [])
    return ready and not pod.metadata.deletion_timestamp


def make(fixed: bool) -> Controller:
    controller = Controller(Solr, owns=[StatefulSet], writes=[Pod])
    controller.watches(Pod, lambda pod: [pod.metadata.labels["solr"]], selector="solr")

    @controller.reconcile
    async def reconcile(solr: Solr, ctx: Context) -> None:
        name, image = solr.metadata.name, solr.spec.image
        await ctx.ensure(servers(name, solr.spec))
        pods = await ctx.list(Pod, namespace=solr.metadata.namespace, labels={"solr": name})
        healthy = len(pods) == solr.spec.replicas and all(map(is_up, pods))
        outdated = sorted((p for p in pods if p.spec.containers[0].image != image), key=is_up)
        for pod in outdated[:1]:
            if not pod.metadata.deletion_timestamp and (healthy or not is_up(pod)):
                volumes = {volume.name: volume for volume in pod.spec.volumes or []}
                data = volumes.get(solr.spec.volume if fixed else "data")
                if not (fixed and data is None) and data.persistent_volume_claim is None:
                    ctx.event("Ephemeral", f"{pod.metadata.name} must copy its data again")
                await ctx.delete(pod)
        ready = healthy and not outdated
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    edits = [SAMPLE | {"spec": {"volume": "index", "image": f"solr:{n}"}} for n in (8, 9)]
    ending = testing.simulate(edits, *controllers, allow_failure=True)
    assert {pod.spec.containers[0].image for pod in ending.all(Pod)} == {"solr:9"}
