"""An error in applying the spec skips the status, so Available stays true with no servers."""

from kubernetes import client
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status, testing
from wakeline.kinds import Deployment, Secret

REPORT = "https://github.com/3scale/3scale-operator/pull/627"
SAMPLE = {
    "apiVersion": "3scale.example.com/v1",
    "kind": "APIManager",
    "metadata": {"name": "demo"},
    "spec": {"image": "apicast:3.10", "replicas": 1},
}
SAMPLES = [SAMPLE]


class APIManagerSpec(Model):
    image: str = Field(min_length=1)
    replicas: int = Field(default=1, ge=0, le=9)
    database_secret: str | None = Field(default=None, min_length=1)


class APIManager(Resource, group="3scale.example.com", version="v1"):
    spec: APIManagerSpec
    status: Status


def workload(name: str, image: str, replicas: int) -> dict:
    labels = {"3scale.example.com/instance": name}
    pod = client.V1PodSpec(containers=[client.V1Container(name="main", image=image)])
    return {
        "replicas": replicas,
        "selector": client.V1LabelSelector(match_labels=labels),
        "template": client.V1PodTemplateSpec(metadata=client.V1ObjectMeta(labels=labels), spec=pod),
    }


async def report(obj: APIManager, ctx: Context) -> None:
    servers = await ctx.get(Deployment, obj.metadata.name)
    up = servers is not None and (servers.status.ready_replicas or 0) >= obj.spec.replicas
    ctx.set_condition("Available", up, "Running" if up else "Down")


def make(fixed: bool) -> Controller:
    controller = Controller(APIManager, owns=[Deployment])
    controller.watches(Secret, named_by="spec.databaseSecret")

    @controller.reconcile
    async def reconcile(obj: APIManager, ctx: Context) -> None:
        name, spec = obj.metadata.name, obj.spec
        if spec.database_secret and await ctx.get(Secret, spec.database_secret) is None:
            raise ReconcileError(f"there is no Secret {spec.database_secret}")
        await ctx.ensure(
            Deployment(
                metadata=Metadata(name=name),
                spec=client.V1DeploymentSpec(**workload(name, spec.image, spec.replicas)),
            )
        )
        await report(obj, ctx)

    if fixed:

        @controller.on_error
        async def failed(obj: APIManager, error: Exception, ctx: Context) -> None:
            if isinstance(error, ReconcileError) and getattr(obj, "spec", None):
                await report(obj, ctx)

    return controller


def check(*controllers: Controller) -> None:
    child = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "demo"}}
    steps = [
        SAMPLE,
        SAMPLE | {"spec": SAMPLE["spec"] | {"databaseSecret": "absent"}},
        testing.deleted(child),
    ]
    ending = testing.simulate(steps, *controllers)
    conditions = ending.get(APIManager, "demo").status.conditions
    assert [each.status for each in conditions if each.type == "Available"] == ["False"]
