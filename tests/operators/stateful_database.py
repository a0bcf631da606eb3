"""A KeyValueStore is a StatefulSet with a headless Service and a generated password."""

import re
from typing import Annotated, Literal

from kubernetes import client as k8s
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Rule, Status
from wakeline.kinds import Secret, Service, StatefulSet

SAMPLES = [
    {
        "apiVersion": "kv.example.com/v1",
        "kind": "KeyValueStore",
        "metadata": {"name": "carts"},
        "spec": {"shards": 2, "storageGib": 5},
    }
]


class StoreSpec(Model):
    version: Literal["8.0", "8.1"] = "8.1"
    shards: int = Field(default=1, ge=1, le=5)
    storage_gib: Annotated[int, Field(ge=1, le=500), Rule("self == oldSelf", "it is fixed")] = 1


class StoreStatus(Status):
    ready_shards: int = 0
    secret_name: str | None = None


class KeyValueStore(Resource, group="kv.example.com", version="v1"):
    spec: StoreSpec
    status: StoreStatus


def shards(store: KeyValueStore, login: Secret, labels: dict[str, str]) -> k8s.V1StatefulSetSpec:
    key = k8s.V1SecretKeySelector(name=login.metadata.name, key="password")
    container = k8s.V1Container(
        name="server",
        image=f"valkey:{store.spec.version}",
        args=["--appendonly", "yes", "--requirepass", "$(PASSWORD)"],
        env=[k8s.V1EnvVar(name="PASSWORD", value_from=k8s.V1EnvVarSource(secret_key_ref=key))],
        volume_mounts=[k8s.V1VolumeMount(name="data", mount_path="/data")],
    )
    size = k8s.V1VolumeResourceRequirements(requests={"storage": f"{store.spec.storage_gib}Gi"})
    claim = k8s.V1PersistentVolumeClaim(
        metadata=k8s.V1ObjectMeta(name="data"),
        spec=k8s.V1PersistentVolumeClaimSpec(access_modes=["ReadWriteOnce"], resources=size),
    )
    retention = k8s.V1StatefulSetPersistentVolumeClaimRetentionPolicy(
        when_deleted="Delete", when_scaled="Delete"
    )
    # The Secret is immutable, so a new password means a new UID, which restarts the Pods.
    annotations = {"kv.example.com/login": login.metadata.uid}
    return k8s.V1StatefulSetSpec(
        replicas=store.spec.shards,
        service_name=store.metadata.name,
        selector=k8s.V1LabelSelector(match_labels=labels),
        template=k8s.V1PodTemplateSpec(
            metadata=k8s.V1ObjectMeta(labels=labels, annotations=annotations),
            spec=k8s.V1PodSpec(containers=[container]),
        ),
        volume_claim_templates=[claim],
        persistent_volume_claim_retention_policy=retention,
    )


async def reconcile(store: KeyValueStore, ctx: Context) -> None:
    name = store.metadata.name
    if not re.fullmatch(r"[a-z][-a-z0-9]{0,51}", name):
        raise ReconcileError("the name must be a DNS label of up to 52 characters")
    named, labels = Metadata(name=name), {"kv.example.com/store": name}

    place = Metadata(name=f"{name}-login")
    stored = await ctx.get(Secret, place.name)
    entries = {"password": (stored and stored.text("password")) or await ctx.password()}
    login = await ctx.ensure(Secret(metadata=place, immutable=True, string_data=entries))
    ports = [k8s.V1ServicePort(name="kv", port=6379)]
    headless = k8s.V1ServiceSpec(cluster_ip="None", selector=labels, ports=ports)
    await ctx.ensure(Service(metadata=named, spec=headless))
    servers = await ctx.ensure(StatefulSet(metadata=named, spec=shards(store, login, labels)))

    seen = servers.status
    store.status.secret_name = place.name
    store.status.ready_shards = seen.ready_replicas or 0
    is_current = seen.observed_generation == servers.metadata.generation
    is_ready = is_current and seen.ready_replicas == seen.updated_replicas == store.spec.shards
    ctx.set_condition("Ready", is_ready, "Serving" if is_ready else "Starting")


def make() -> Controller:
    stores = Controller(KeyValueStore, owns=[Secret, Service, StatefulSet])
    stores.reconcile(reconcile)
    return stores
