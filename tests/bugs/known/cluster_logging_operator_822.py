"""An error in reconciling the log store is dropped, so nobody sees it and nothing retries."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import Deployment, StatefulSet

REPORT = "https://github.com/openshift/cluster-logging-operator/pull/822"
SAMPLES = [
    {
        "apiVersion": "logging.openshift.io/v1",
        "kind": "ClusterLogging",
        "metadata": {"name": "instance"},
        "spec": {"logStore": {"nodeCount": 3}},
    }
]


class LogStore(Model):
    node_count: int = Field(default=1, ge=1, le=5)


class LoggingSpec(Model):
    log_store: LogStore | None = None


class ClusterLogging(Resource, group="logging.openshift.io", version="v1"):
    spec: LoggingSpec
    status: Status


def pods(labels: dict[str, str], replicas: int, **container: object) -> dict:
    pod = {"containers": [{"name": "main", **container}]}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def make(fixed: bool) -> Controller:
    controller = Controller(ClusterLogging, owns=[Deployment, StatefulSet])

    @controller.reconcile
    async def reconcile(logging: ClusterLogging, ctx: Context) -> None:
        name = logging.metadata.name
        if store := logging.spec.log_store:
            spec = pods({"store": name}, store.node_count, image="elasticsearch:6")
            spec["serviceName"] = name
            try:
                await ctx.ensure(StatefulSet(metadata=Metadata(name=name), spec=spec))
            except Exception:
                if fixed:
                    raise
        spec = pods({"collector": name}, 1, image="fluentd:1")
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))
        await ctx.prune()
        ctx.set_condition("Ready", True, "Reconciled")

    return controller


def check(*controllers) -> None:
    spec = pods({"app": "other"}, 1, image="other:1") | {"serviceName": "other"}
    other = SAMPLES[0] | {"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": spec}
    assert testing.simulate([other, *SAMPLES], *controllers, allow_failure=True).failures
