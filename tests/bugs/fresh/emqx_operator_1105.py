"""The old StatefulSet is resized from a count of live nodes, so retiring it can scale it up."""

import re
from hashlib import sha256

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Pod, StatefulSet

REPORT = "https://github.com/emqx/emqx-operator/issues/1105"
BROKER = {"apiVersion": "mqtt.example.com/v1", "kind": "Broker", "metadata": {"name": "mq"}}
SAMPLES = [BROKER | {"spec": {"image": "broker:1", "replicas": 2}}]
OWNER, REVISION = "mqtt.example.com/broker", "mqtt.example.com/revision"


class BrokerSpec(Model):
    image: str = Field(pattern=r"^[a-z0-9][a-z0-9:./-]*$")
    replicas: int = Field(ge=1, le=9)


class BrokerStatus(Status):
    old_nodes: int = 0


class Broker(Resource, group="mqtt.example.com", version="v1"):
    spec: BrokerSpec
    status: BrokerStatus


def revision(image: str) -> str:
    return sha256(image.encode()).hexdigest()[:8]


def core(broker: Broker) -> StatefulSet:
    name, suffix = broker.metadata.name, revision(broker.spec.image)
    labels = {OWNER: name, REVISION: suffix}
    pod = client.V1PodSpec(containers=[client.V1Container(name="core", image=broker.spec.image)])
    spec = client.V1StatefulSetSpec(
        replicas=broker.spec.replicas,
        service_name=name,
        pod_management_policy="Parallel",
        selector=client.V1LabelSelector(match_labels=labels),
        template=client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    )
    return StatefulSet(metadata=Metadata(name=f"{name}-{suffix}"), spec=spec)


def is_member(pod: Pod) -> bool:
    # A node belongs to the cluster while its process runs, even as its Pod terminates.
    containers = pod.status.container_statuses if pod.status else None
    return any(each.state and each.state.running for each in containers or [])


def make(fixed: bool) -> Controller:
    brokers = Controller(Broker, owns=[StatefulSet])
    brokers.watches(Pod, lambda pod: [pod.metadata.labels[OWNER]], selector=OWNER)

    @brokers.reconcile
    async def reconcile(broker: Broker, ctx: Context) -> None:
        new = await ctx.ensure(core(broker))
        ready = bool(new.status) and new.status.ready_replicas == broker.spec.replicas
        retiring = [
            each
            for each in await ctx.children(StatefulSet)
            if each.metadata.name != new.metadata.name
        ]
        broker.status.old_nodes = 0
        for old in retiring:
            labels = old.spec.selector.match_labels
            pods = await ctx.list(Pod, namespace=broker.metadata.namespace, labels=labels)
            nodes = sum(map(is_member, pods))
            broker.status.old_nodes += nodes
            if ready and old.spec.replicas:
                fewer = (old.spec.replicas if fixed else nodes) - 1
                if fewer != old.spec.replicas:
                    await ctx.patch(old, {"spec": {"replicas": fewer}})
            elif ready and not pods:
                await ctx.delete(old)
        done = ready and not retiring
        ctx.set_condition("Ready", done, "Serving" if done else "RollingOut")

    return brokers


def check(*controllers) -> None:
    old = f"mq-{revision('broker:1')}"
    # One of the added nodes joins late, when the old StatefulSet is already being retired.
    steps = [
        *SAMPLES,
        testing.failing(Pod, f"{old}-2"),
        BROKER | {"spec": {"image": "broker:1", "replicas": 5}},
        BROKER | {"spec": {"image": "broker:2", "replicas": 5}},
        testing.recovered(Pod, f"{old}-2"),
    ]
    history = str(testing.simulate(steps, *controllers))
    _, retirement = history.split(f"StatefulSet default/mq-{revision('broker:2')} created")
    resizes = re.findall(r"spec\.replicas: (\d+) -> (\d+)", retirement)
    assert resizes
    assert all(int(after) < int(before) for before, after in resizes), resizes
