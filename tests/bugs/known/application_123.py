"""The status lists the components in no fixed order, so each reconcile writes it anew."""

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Model,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import ConfigMap, Secret

REPORT = "https://github.com/kubernetes-sigs/application/issues/123"
LABELS = {"app": "wordpress"}
SAMPLES = [
    *(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": LABELS}}
        for name in ("wordpress", "mysql")
    ),
    *(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "labels": LABELS}}
        for name in ("wordpress", "mysql")
    ),
    {
        "apiVersion": "app.example.com/v1",
        "kind": "Application",
        "metadata": {"name": "wordpress"},
        "spec": {"matchLabels": LABELS},
    },
]


class ApplicationSpec(Model):
    match_labels: dict[str, str]


class ApplicationStatus(Status):
    components: list[str] = Field(default_factory=list)


class Application(Resource, group="app.example.com", version="v1"):
    spec: ApplicationSpec
    status: ApplicationStatus


def make(fixed: bool) -> Controller:
    applications = Controller(Application)
    applications.watches(ConfigMap)
    applications.watches(Secret)

    @applications.reconcile
    async def reconcile(app: Application, ctx: Context) -> None:
        components = [
            f"{kind.__name__}/{each.metadata.name}"
            for kind in (ConfigMap, Secret)
            for each in await ctx.list(kind, namespace=app.metadata.namespace)
            if app.spec.match_labels.items() <= each.metadata.labels.items()
        ]
        (await ctx.random()).shuffle(components)  # A list from a Go cache has no order.
        app.status.components = sorted(components) if fixed else components

    return applications


def check(*controllers) -> None:
    labelled = {"name": "wordpress", "labels": {"team": "web"}}
    ending = testing.simulate([*SAMPLES, SAMPLES[-1] | {"metadata": labelled}], *controllers)
    events = [record for record in ending.records if record["record"] == "event"]
    statuses = [event["object"].get("status", {}) for event in events]
    assert len({tuple(each["components"]) for each in statuses if each.get("components")}) == 1
