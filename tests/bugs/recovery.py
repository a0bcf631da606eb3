"""A bad value breaks the cluster, and taking it back does not mend it."""

import re
from typing import Literal

from pydantic import Field

from tests.bugs import parts
from tests.bugs.catalogue import bug
from tests.bugs.parts import GROUP, Image, Name, manifest
from wakeline import Controller, Metadata, Model, ReconcileError, Resource, Status
from wakeline.kinds import ConfigMap, StatefulSet

KIND = "no recovery"


class TemplateSpec(Model):
    image: Image = parts.CASSANDRA
    node_labels: dict[str, Name] = Field(default_factory=dict)
    """The Pods run only on nodes that have these."""


class CassandraDatacenter(Resource, group=GROUP, version="v1"):
    spec: TemplateSpec
    status: Status


@bug(
    "cass-operator-334",
    "Acto",
    KIND,
    "https://github.com/k8ssandra/cass-operator/issues/334",
    manifest(CassandraDatacenter, image=parts.CASSANDRA),
)
def correction_waits_for_the_broken_pods(fixed):
    """The template is updated only while all Pods are ready, so a bad one is never corrected."""
    controller = Controller(CassandraDatacenter, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(datacenter, ctx):
        spec = datacenter.spec
        current = await ctx.get(StatefulSet, datacenter.metadata.name)
        if not fixed and current and not parts.is_rolled_out(current):
            # Meant to allow one disruption at a time.
            parts.report(ctx, False)
            return
        servers = parts.stateful_set(datacenter, spec.image, node_selector=spec.node_labels)
        await parts.roll_out(ctx, servers)

    return controller


class VersionSpec(Model):
    version: Literal["4.4", "5.0"] = "4.4"
    feature_compatibility_version: str | None = Field(default=None, max_length=20)
    """Such as 4.2. Without it, it follows the version."""


class MongoCluster(Resource, group=GROUP, version="v1"):
    spec: VersionSpec
    status: Status


@bug(
    "mongodb-community-1072",
    "Acto",
    KIND,
    "https://github.com/mongodb/mongodb-kubernetes-operator/issues/1072",
    manifest(MongoCluster, version="4.4"),
)
def bad_compatibility_version_is_read_back(fixed):
    """A malformed compatibility version is stored, and fails each reconcile once it is unset."""
    controller = Controller(MongoCluster, owns=[ConfigMap, StatefulSet])

    async def previous_level(mongo, ctx):
        config = await ctx.get(ConfigMap, mongo.metadata.name)
        level = config and config.data.get("compatibility")
        if not level or re.fullmatch(r"[0-9]\.[0-9]", level):
            return level
        if fixed:
            return None
        raise ReconcileError(f"the previous compatibility version, {level}, is not major.minor")

    @controller.reconcile
    async def reconcile(mongo, ctx):
        name, version = mongo.metadata.name, mongo.spec.version
        level = mongo.spec.feature_compatibility_version
        previous = None if level else await previous_level(mongo, ctx)
        volumes = [parts.config_volume("config", name)]
        servers = parts.stateful_set(mongo, f"mongo:{version}", volumes=volumes)
        is_upgraded = await parts.roll_out(ctx, servers)
        if previous and not is_upgraded:
            level = min(previous, version)  # It may rise only once every server has the version.
        data = {"compatibility": level or version}
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data=data))

    return controller
