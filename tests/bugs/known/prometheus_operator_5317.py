"""A ruler's labels become arguments in no fixed order, so its Pods are replaced again and again."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import StatefulSet

REPORT = "https://github.com/prometheus-operator/prometheus-operator/issues/5317"
SAMPLES = [
    {
        "apiVersion": "monitoring.example.com/v1",
        "kind": "ThanosRuler",
        "metadata": {"name": "demo"},
        "spec": {"queryEndpoint": "query.monitoring.svc"},
    }
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")


class RulerSpec(Model):
    query_endpoint: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)
    labels: dict[str, str] = Field(default={})
    """Added to each alert."""


class ThanosRuler(Resource, group="monitoring.example.com", version="v1", rules=[NAME]):
    spec: RulerSpec
    status: Status


def workload(labels: dict[str, str], replicas: int, container: dict) -> dict:
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def is_up(servers: StatefulSet) -> bool:
    status = servers.status
    counts = status.replicas, status.ready_replicas, status.updated_replicas
    is_current = status.observed_generation == servers.metadata.generation
    return is_current and all((each or 0) == servers.spec.replicas for each in counts)


def make(fixed: bool) -> Controller:
    controller = Controller(ThanosRuler, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(ruler: ThanosRuler, ctx: Context) -> None:
        name, labels = ruler.metadata.name, sorted(ruler.spec.labels.items())
        if not fixed:
            (await ctx.random()).shuffle(labels)  # Go walks a map in random order.
        args = [f"--query={ruler.spec.query_endpoint}", *(f"--label={k}={v}" for k, v in labels)]
        container = {"name": "ruler", "image": "thanos:0.30", "args": args}
        spec = workload({"ruler": name}, ruler.spec.replicas, container)
        ready = is_up(await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec)))
        ctx.set_condition("Ready", ready, "Available" if ready else "Progressing")

    return controller


def check(*controllers) -> None:
    labels = {"region": "east", "team": "shop", "tier": "gold"}
    steps = [SAMPLES[0] | {"spec": SAMPLES[0]["spec"] | {"labels": labels}}]
    ending = testing.simulate(steps, *controllers, until="1m")
    assert ending.get(StatefulSet, "demo").metadata.generation == 1
