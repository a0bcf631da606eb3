"""A znode's discovery ConfigMap is labelled as its cluster's, so it is refused and never made."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import ConfigMap, Service, StatefulSet

REPORT = "https://github.com/stackabletech/zookeeper-operator/pull/592"
API = {"apiVersion": "zookeeper.example.com/v1"}
SAMPLES = [
    API | {"kind": "Ensemble", "metadata": {"name": "zk"}, "spec": {"replicas": 3}},
    API | {"kind": "Znode", "metadata": {"name": "kafka"}, "spec": {"cluster": "zk"}},
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")
INSTANCE = "app.kubernetes.io/instance"


class EnsembleSpec(Model):
    replicas: int = Field(default=1, ge=1, le=7)


class Ensemble(Resource, group="zookeeper.example.com", version="v1", rules=[NAME]):
    spec: EnsembleSpec
    status: Status


class ZnodeSpec(Model):
    cluster: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")


class Znode(Resource, group="zookeeper.example.com", version="v1", rules=[NAME]):
    spec: ZnodeSpec
    status: Status


def make(fixed: bool) -> list[Controller]:
    ensembles = Controller(Ensemble, owns=[StatefulSet, Service, ConfigMap])
    znodes = Controller(Znode, owns=[ConfigMap])
    znodes.watches(Ensemble, named_by="spec.cluster")

    async def publish(ctx: Context, owner: Resource, zk: Ensemble, suffix: str, root: str) -> None:
        labels = {INSTANCE: (owner if fixed else zk).metadata.name}
        if labels[INSTANCE] != owner.metadata.name:  # Every child must be labelled as its owner's.
            raise ValueError(f"a child of {owner.metadata.name} has the labels {labels}")
        named = Metadata(name=f"{owner.metadata.name}-{suffix}", labels=labels)
        address = f"{zk.metadata.name}.{zk.metadata.namespace}.svc:2181{root}"
        await ctx.ensure(ConfigMap(metadata=named, data={"ZOOKEEPER": address}))

    @ensembles.reconcile
    async def run(zk: Ensemble, ctx: Context) -> None:
        named, labels = Metadata(name=zk.metadata.name), {INSTANCE: zk.metadata.name}
        ports = [{"port": 2181}]
        await ctx.ensure(Service(metadata=named, spec={"selector": labels, "ports": ports}))
        pod = {"containers": [{"name": "zookeeper", "image": "zookeeper:3.8"}]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": zk.spec.replicas, "selector": {"matchLabels": labels}}
        await ctx.ensure(StatefulSet(metadata=named, spec=spec | {"template": template}))
        await publish(ctx, zk, zk, "cluster", "")

    @znodes.reconcile
    async def reserve(znode: Znode, ctx: Context) -> None:
        zk = await ctx.get(Ensemble, znode.spec.cluster)
        if zk:
            await publish(ctx, znode, zk, "znode", f"/{znode.metadata.name}")
        await ctx.prune()
        ctx.set_condition("Ready", zk is not None, "Published" if zk else "ClusterMissing")

    return [ensembles, znodes]


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers, allow_failure=True)
    assert ending.get(ConfigMap, "kafka-znode") is not None
