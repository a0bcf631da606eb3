"""A ZooKeeper cluster without Pods gives its clients an empty connect string, not an error."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import ConfigMap, Pod, StatefulSet

REPORT = "https://github.com/stackabletech/zookeeper-operator/pull/175"
ZOOKEEPER = {
    "apiVersion": "stackable.tech/v1",
    "kind": "ZookeeperCluster",
    "metadata": {"name": "simple"},
    "spec": {"replicas": 3},
}
CLIENT = {
    "apiVersion": "stackable.tech/v1",
    "kind": "KafkaCluster",
    "metadata": {"name": "kafka"},
    "spec": {"zookeeper": "simple"},
}
SAMPLES = [ZOOKEEPER, CLIENT]


class ZookeeperSpec(Model):
    replicas: int = Field(default=1, ge=0, le=5)


class ZookeeperCluster(Resource, group="stackable.tech", version="v1"):
    spec: ZookeeperSpec


class KafkaSpec(Model):
    zookeeper: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,50}[a-z0-9])?$")


class KafkaCluster(Resource, group="stackable.tech", version="v1"):
    spec: KafkaSpec
    status: Status


def make(fixed: bool) -> list[Controller]:
    ensembles = Controller(ZookeeperCluster, owns=[StatefulSet])
    kafkas = Controller(KafkaCluster, owns=[ConfigMap])
    kafkas.watches(Pod, selector="zookeeper")

    @ensembles.reconcile
    async def serve(ensemble: ZookeeperCluster, ctx: Context) -> None:
        name, labels = ensemble.metadata.name, {"zookeeper": ensemble.metadata.name}
        pod = {"containers": [{"name": "zookeeper", "image": "zookeeper:3.8"}]}
        spec = {
            "replicas": ensemble.spec.replicas,
            "serviceName": name,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }
        await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))

    @kafkas.reconcile
    async def connect(kafka: KafkaCluster, ctx: Context) -> None:
        name = kafka.spec.zookeeper
        pods = await ctx.list(Pod, namespace=kafka.metadata.namespace, labels={"zookeeper": name})
        if fixed and not pods:
            raise ReconcileError(f"the ZooKeeper cluster {name} has no Pods")
        data = {"connect": ",".join(sorted(f"{pod.metadata.name}.{name}:2181" for pod in pods))}
        await ctx.ensure(ConfigMap(metadata=Metadata(name=kafka.metadata.name), data=data))
        ctx.set_condition("Ready", True, "Configured")

    return [ensembles, kafkas]


def check(*controllers) -> None:
    ending = testing.simulate([ZOOKEEPER | {"spec": {"replicas": 0}}, CLIENT], *controllers)
    config = ending.get(ConfigMap, "kafka")
    assert config is None or config.data["connect"]
