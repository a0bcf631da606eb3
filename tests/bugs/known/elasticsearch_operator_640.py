"""Kibana's route is not watched for deletion, so a deleted one does not come back."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, Ingress, Service

REPORT = "https://github.com/openshift/elasticsearch-operator/pull/640"
SAMPLES = [
    {
        "apiVersion": "logging.openshift.io/v1",
        "kind": "Kibana",
        "metadata": {"name": "kibana"},
        "spec": {"replicas": 1},
    }
]


class KibanaSpec(Model):
    replicas: int = Field(default=1, ge=0, le=5)


class Kibana(Resource, group="logging.openshift.io", version="v1"):
    spec: KibanaSpec
    status: Status


def pods(labels: dict[str, str], replicas: int, **container: object) -> dict:
    pod = {"containers": [{"name": "main", **container}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def make(fixed: bool) -> Controller:
    controller = Controller(Kibana, owns=[Deployment, Service], writes=[Ingress])
    if fixed:
        controller.watches(Ingress, lambda route: [route.metadata.name])

    @controller.reconcile
    async def reconcile(kibana: Kibana, ctx: Context) -> None:
        name = kibana.metadata.name
        named, labels = Metadata(name=name), {"kibana": name}
        await ctx.ensure(
            Deployment(metadata=named, spec=pods(labels, kibana.spec.replicas, image="kibana:6"))
        )
        service = await ctx.ensure(
            Service(metadata=named, spec={"selector": labels, "ports": [{"port": 5601}]})
        )
        owned = Metadata(name=name, owner_references=service.metadata.owner_references)
        backend = {"service": {"name": name, "port": {"number": 5601}}}
        await ctx.ensure(Ingress(metadata=owned, spec={"defaultBackend": backend}))
        ctx.set_condition("Ready", True, "Reconciled")

    return controller


def check(*controllers) -> None:
    route = {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": {"name": "kibana"},
    }
    steps = [*SAMPLES, testing.settled(), testing.deleted(route)]
    assert testing.simulate(steps, *controllers).get(Ingress, "kibana")
