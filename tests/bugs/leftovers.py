"""What is taken out of the spec stays in the cluster."""

from pydantic import Field

from tests.bugs import parts
from tests.bugs.catalogue import bug
from tests.bugs.parts import GROUP, manifest
from wakeline import Controller, Model, Resource, Status
from wakeline.kinds import Service, StatefulSet

KIND = "never removed"


class AnnotationsSpec(Model):
    annotations: dict[str, str] = Field(default_factory=dict)


class AnnotatedCluster(Resource, group=GROUP, version="v1"):
    spec: AnnotationsSpec
    status: Status


@bug(
    "rabbitmq-968",
    "Acto",
    KIND,
    "https://github.com/rabbitmq/cluster-operator/issues/968",
    manifest(AnnotatedCluster, annotations={"team": "billing"}),
)
def service_annotation_stays(fixed):
    """An annotation that is taken out of the spec stays on the Service."""
    controller = Controller(AnnotatedCluster, owns=[Service, StatefulSet])

    @controller.reconcile
    async def reconcile(rabbit, ctx):
        annotations = rabbit.spec.annotations
        if not fixed:
            # Meant to spare those that others have added.
            current = await ctx.get(Service, rabbit.metadata.name)
            annotations = parts.annotations_of(current) | annotations
        await ctx.ensure(parts.service(rabbit, 5672, annotations=annotations))
        await parts.roll_out(ctx, parts.stateful_set(rabbit, parts.RABBITMQ))

    return controller


@bug(
    "percona-mongodb-696",
    "Acto",
    KIND,
    "https://jira.percona.com/browse/K8SPSMDB-696",
    manifest(AnnotatedCluster, annotations={"team": "billing"}),
)
def pod_annotation_stays(fixed):
    """An annotation that is taken out of the spec stays in the Pods' template."""
    controller = Controller(AnnotatedCluster, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(mongo, ctx):
        annotations = mongo.spec.annotations
        if not fixed and (current := await ctx.get(StatefulSet, mongo.metadata.name)):
            annotations = (current.spec.template.metadata.annotations or {}) | annotations
        await parts.roll_out(ctx, parts.stateful_set(mongo, parts.MONGO, annotations=annotations))

    return controller
