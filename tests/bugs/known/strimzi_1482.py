"""Empty resource limits are taken to differ from absent ones, so the brokers restart for ever."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Pod, StatefulSet

REPORT = "https://github.com/strimzi/strimzi-kafka-operator/pull/1482"
SAMPLE = {"apiVersion": "example.com/v1", "kind": "Kafka", "metadata": {"name": "main"}}
SAMPLES = [SAMPLE | {"spec": {"replicas": 3}}]
NAME = Rule("self.metadata.name.matches('^[a-z][a-z0-9-]{0,39}$')", "the name is not a short label")


class Limits(Model):
    cpu: int | None = Field(default=None, ge=1, le=64)


class Spec(Model):
    replicas: int = Field(default=3, ge=1, le=5)
    limits: Limits | None = None


class Kafka(Resource, group="example.com", version="v1", rules=[NAME]):
    spec: Spec
    status: Status


def servers(name: str, replicas: int, pod: dict, **more) -> StatefulSet:
    labels = {"kafka": name}
    spec = {"replicas": replicas, "serviceName": name, "selector": {"matchLabels": labels}}
    spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
    spec["updateStrategy"] = {"type": "OnDelete"}
    return StatefulSet(metadata=Metadata(name=name), spec=spec | more)


def is_up(pod: Pod) -> bool:
    ready = any(c.type == "Ready" and c.status == "True" for c in pod.status.conditions or [])
    return ready and not pod.metadata.deletion_timestamp


def make(fixed: bool) -> Controller:
    controller = Controller(Kafka, owns=[StatefulSet], writes=[Pod])
    controller.watches(Pod, lambda pod: [pod.metadata.labels["kafka"]], selector="kafka")

    def differs(pod: Pod, wanted: dict | None) -> bool:
        resources = pod.spec.containers[0].resources
        actual = resources.limits if resources else None
        return (actual or None) != (wanted or None) if fixed else actual != wanted

    @controller.reconcile
    async def reconcile(kafka: Kafka, ctx: Context) -> None:
        name, limits = kafka.metadata.name, None
        if kafka.spec.limits is not None:
            limits = {"cpu": str(kafka.spec.limits.cpu)} if kafka.spec.limits.cpu else {}
        broker = {"name": "kafka", "image": "kafka:4", "resources": {"limits": limits}}
        await ctx.ensure(servers(name, kafka.spec.replicas, {"containers": [broker]}))
        pods = await ctx.list(Pod, namespace=kafka.metadata.namespace, labels={"kafka": name})
        healthy = len(pods) == kafka.spec.replicas and all(map(is_up, pods))
        outdated = sorted((pod for pod in pods if differs(pod, limits)), key=is_up)
        for pod in outdated[:1]:
            if not pod.metadata.deletion_timestamp and (healthy or not is_up(pod)):
                await ctx.delete(pod)
        ready = healthy and not outdated
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    ending = testing.simulate([SAMPLE | {"spec": {"limits": {}}}], *controllers, until="5m")
    assert [c.status for c in ending.get(Kafka, "main").status.conditions] == ["True"]
