"""When one generator fails and another does not, the first one's Applications are deleted."""

from typing import Annotated

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    ReconcileError,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import Secret

REPORT = "https://github.com/argoproj/argo-cd/issues/18780"
SAMPLES = [
    {
        "apiVersion": "argo.example.com/v1",
        "kind": "ApplicationSet",
        "metadata": {"name": "guestbook"},
        "spec": {"path": "guestbook", "clusters": ["dev", "prod"]},
    }
]


class SetSpec(Model):
    path: str = Field(min_length=1)
    clusters: list[Annotated[str, Field(pattern="^[a-z][a-z0-9]{0,19}$")]] = Field(default=[])
    """The list generator."""
    registered_clusters: bool = False
    """The cluster generator: one Application for each Secret with the label `cluster`."""


class ApplicationSet(Resource, group="argo.example.com", version="v1"):
    spec: SetSpec
    status: Status


class ApplicationSpec(Model):
    path: str
    destination: str


class Application(Resource, group="argo.example.com", version="v1"):
    spec: ApplicationSpec


def make(fixed: bool) -> Controller:
    sets = Controller(ApplicationSet, owns=[Application])
    sets.watches(Secret, selector="cluster")

    @sets.reconcile
    async def reconcile(appset: ApplicationSet, ctx: Context) -> None:
        clusters, failure = set(appset.spec.clusters), None
        if appset.spec.registered_clusters:
            try:
                here = appset.metadata.namespace
                secrets = await ctx.list(Secret, namespace=here, selector="cluster", fresh=True)
                clusters |= {secret.metadata.name for secret in secrets}
            except ReconcileError as error:
                failure = error
        if failure and (fixed or not clusters):
            raise failure

        wanted = {f"{appset.metadata.name}-{cluster}": cluster for cluster in sorted(clusters)}
        for name, cluster in wanted.items():
            spec = ApplicationSpec(path=appset.spec.path, destination=cluster)
            await ctx.ensure(Application(metadata=Metadata(name=name), spec=spec))
        for app in await ctx.children(Application):
            if app.metadata.name not in wanted:
                await ctx.delete(app)
        if failure:
            raise failure

    return sets


def check(*controllers) -> None:
    named = {"name": "edge", "labels": {"cluster": "true"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": named}
    both = SAMPLES[0] | {"spec": SAMPLES[0]["spec"] | {"registeredClusters": True}}
    for read in range(1, 7):
        ending = testing.simulate([secret, both], *controllers, faults=f"read-error:{read}")
        assert not any(record.get("type") == "delete" for record in ending.records)
