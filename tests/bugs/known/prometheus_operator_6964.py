"""A ruler misses its StatefulSet's changes, as the owner reference is not marked as controller."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/prometheus-operator/prometheus-operator/pull/6964"
API = "monitoring.coreos.com/v1"
SAMPLES = [{"apiVersion": API, "kind": "ThanosRuler", "metadata": {"name": "demo"}, "spec": {}}]


class RulerSpec(Model):
    replicas: int = Field(default=1, ge=0, le=9)


class RulerStatus(Status):
    available_replicas: int = 0


class ThanosRuler(Resource, group="monitoring.coreos.com", version="v1"):
    spec: RulerSpec
    status: RulerStatus


def controlling_ruler(servers: StatefulSet) -> list[str]:
    owners = [each for each in servers.metadata.owner_references if each.get("controller")]
    return [each["name"] for each in owners if each["kind"] == "ThanosRuler"]


def make(fixed: bool) -> Controller:
    rulers = Controller(ThanosRuler, writes=[StatefulSet])
    rulers.watches(StatefulSet, controlling_ruler)

    @rulers.reconcile
    async def reconcile(ruler: ThanosRuler, ctx: Context) -> None:
        name, replicas = ruler.metadata.name, ruler.spec.replicas
        owner = {"apiVersion": API, "kind": "ThanosRuler", "name": name, "uid": ruler.metadata.uid}
        if fixed:
            owner["controller"] = True
        labels = {"thanos-ruler": name}
        pod = {"containers": [{"name": "ruler", "image": "thanos:0.36"}]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        metadata = Metadata(name=f"thanos-ruler-{name}", owner_references=[owner])
        servers = await ctx.ensure(StatefulSet(metadata=metadata, spec=spec))
        ruler.status.available_replicas = servers.status.ready_replicas or 0
        is_ready = ruler.status.available_replicas == replicas
        ctx.set_condition("Ready", is_ready, "Available" if is_ready else "Progressing")

    return rulers


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers)
    assert ending.get(ThanosRuler, "demo").status.available_replicas == 1
