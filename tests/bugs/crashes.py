"""The schema accepts a value, and the controller crashes on it."""

import re

from kubernetes import client

from tests.bugs import parts
from tests.bugs.catalogue import bug
from tests.bugs.parts import GROUP, Image, Name, manifest
from wakeline import Controller, Model, PermanentError, Resource, Status
from wakeline.kinds import StatefulSet

KIND = "crash"


class ImageSpec(Model):
    image: Image = parts.COCKROACH


class CrdbCluster(Resource, group=GROUP, version="v1"):
    spec: ImageSpec
    status: Status


@bug(
    "cockroach-918",
    "Acto",
    KIND,
    "https://github.com/cockroachdb/cockroach-operator/issues/918",
    manifest(CrdbCluster, image=parts.COCKROACH),
)
def image_without_a_tag(fixed):
    """An image without a tag crashes the code that takes the version from its name."""
    controller = Controller(CrdbCluster, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(cluster, ctx):
        image = cluster.spec.image
        tag = image.partition(":")[2] if fixed else image.split(":")[1]
        version = re.match(r"v?([0-9]+)\.([0-9]+)", tag)
        has_log_option = version and (int(version[1]), int(version[2])) >= (21, 1)
        args = ["start", "--log={sinks: {stderr: {}}}" if has_log_option else "--logtostderr"]
        await parts.roll_out(ctx, parts.stateful_set(cluster, image, args=args))

    return controller


class Reference(Model):
    name: Name


class TlsSpec(Model):
    tls_enabled: bool = False
    ca_secret_ref: Reference | None = None
    ca_config_map_ref: Reference | None = None


class MongoCluster(Resource, group=GROUP, version="v1"):
    spec: TlsSpec
    status: Status


@bug(
    "mongodb-community-1054",
    "Acto",
    KIND,
    "https://github.com/mongodb/mongodb-kubernetes-operator/issues/1054",
    manifest(MongoCluster),
)
def tls_without_an_authority(fixed):
    """TLS with neither a Secret nor a ConfigMap for the authority crashes the controller."""
    controller = Controller(MongoCluster, owns=[StatefulSet])

    def authority(spec):
        if spec.ca_secret_ref:
            return parts.secret_volume("ca", spec.ca_secret_ref.name)
        if fixed and spec.ca_config_map_ref is None:
            raise PermanentError("TLS needs caSecretRef or caConfigMapRef", reason="NoAuthority")
        return parts.config_volume("ca", spec.ca_config_map_ref.name)

    @controller.reconcile
    async def reconcile(mongo, ctx):
        volumes = [authority(mongo.spec)] if mongo.spec.tls_enabled else []
        await parts.roll_out(ctx, parts.stateful_set(mongo, parts.MONGO, volumes=volumes))

    return controller


class AnyKey(Model):
    name: Name | None = None
    key: Name | None = None


class AnyKeySpec(Model):
    redis_secret: AnyKey | None = None


class RedisCluster(Resource, group=GROUP, version="v1"):
    spec: AnyKeySpec
    status: Status


class WholeKey(Model):
    name: Name
    key: Name


class WholeKeySpec(Model):
    redis_secret: WholeKey | None = None


class CheckedRedisCluster(Resource, group=GROUP, version="v1", kind="RedisCluster"):
    spec: WholeKeySpec
    status: Status


@bug(
    "redis-operator-293",
    "Acto",
    KIND,
    "https://github.com/OT-CONTAINER-KIT/redis-operator/pull/293",
    manifest(RedisCluster),
)
def half_a_reference_to_a_secret(fixed):
    """A reference to the password's Secret that lacks its name or key crashes the controller."""
    controller = Controller(CheckedRedisCluster if fixed else RedisCluster, owns=[StatefulSet])

    @controller.reconcile
    async def reconcile(redis, ctx):
        env = None
        if secret := redis.spec.redis_secret:
            # `strip` fails on None, where Go would follow a nil pointer.
            entry = client.V1SecretKeySelector(name=secret.name.strip(), key=secret.key.strip())
            source = client.V1EnvVarSource(secret_key_ref=entry)
            env = [client.V1EnvVar(name="REDIS_PASSWORD", value_from=source)]
        await parts.roll_out(ctx, parts.stateful_set(redis, parts.REDIS, env=env))

    return controller
