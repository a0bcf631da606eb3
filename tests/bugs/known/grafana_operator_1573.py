"""The Deployment's owner is not marked as its controller, so the watch misses its deletion."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, PermanentError, Resource, Status, testing
from wakeline.kinds import Deployment

REPORT = "https://github.com/grafana/grafana-operator/issues/1573"
GRAFANA = {
    "apiVersion": "grafana.example.com/v1",
    "kind": "Grafana",
    "metadata": {"name": "main"},
    "spec": {"version": "10.4.3"},
}
SAMPLES = [GRAFANA]


class GrafanaSpec(Model):
    version: str = Field(default="10.4.3", pattern=r"^[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}$")
    replicas: int = Field(default=1, ge=0, le=9)


class Grafana(Resource, group="grafana.example.com", version="v1"):
    spec: GrafanaSpec
    status: Status


def controlled_by(child: Deployment) -> list[str]:
    owners = child.metadata.owner_references
    return [each["name"] for each in owners if each["kind"] == "Grafana" and each.get("controller")]


def make(fixed: bool) -> Controller:
    grafanas = Controller(Grafana, writes=[Deployment])
    grafanas.watches(Deployment, controlled_by)

    @grafanas.reconcile
    async def reconcile(grafana: Grafana, ctx: Context) -> None:
        name = grafana.metadata.name
        if len(name) > 63:
            raise PermanentError("the name is too long for a label")
        owner = {
            "apiVersion": GRAFANA["apiVersion"],
            "kind": "Grafana",
            "name": name,
            "uid": grafana.metadata.uid,
        }
        if fixed:
            owner["controller"] = True
        pod = {"containers": [{"name": "grafana", "image": f"grafana:{grafana.spec.version}"}]}
        spec = {
            "replicas": grafana.spec.replicas,
            "selector": {"matchLabels": {"grafana": name}},
            "template": {"metadata": {"labels": {"grafana": name}}, "spec": pod},
        }
        metadata = Metadata(name=f"{name}-deployment", owner_references=[owner])
        await ctx.ensure(Deployment(metadata=metadata, spec=spec))
        ctx.set_condition("Ready", True, "Reconciled")

    return grafanas


def check(*controllers) -> None:
    child = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "main-deployment"}}
    ending = testing.simulate([GRAFANA, testing.deleted(child)], *controllers)
    assert ending.get(Deployment, "main-deployment")
