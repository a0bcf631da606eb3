"""A cluster that once had no credentials stays Failed after it has been given some."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap, Secret

REPORT = "https://github.com/ionos-cloud/cluster-api-provider-proxmox/pull/317"
CREDENTIALS = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "proxmox"},
    "stringData": {"token": "an-example-token"},
}
CLUSTER = {
    "apiVersion": "infrastructure.example.com/v1",
    "kind": "ProxmoxCluster",
    "metadata": {"name": "dev"},
    "spec": {"addresses": 20, "credentialsRef": "proxmox"},
}
SAMPLES = [CREDENTIALS, CLUSTER]


class ClusterSpec(Model):
    addresses: int = Field(default=10, ge=1, le=250)
    credentials_ref: str | None = Field(default=None, pattern="^[a-z0-9][a-z0-9.-]{0,252}$")


class ClusterStatus(Status):
    phase: str | None = None
    failure_reason: str | None = None


class ProxmoxCluster(Resource, group="infrastructure.example.com", version="v1"):
    spec: ClusterSpec
    status: ClusterStatus


def make(fixed: bool) -> Controller:
    clusters = Controller(ProxmoxCluster, owns=[ConfigMap])
    clusters.watches(Secret, named_by="spec.credentialsRef")

    @clusters.reconcile
    async def reconcile(cluster: ProxmoxCluster, ctx: Context) -> None:
        spec, status = cluster.spec, cluster.status
        pool = {"addresses": f"192.0.2.1-192.0.2.{spec.addresses}"}
        await ctx.ensure(ConfigMap(metadata=Metadata(name=cluster.metadata.name), data=pool))
        secret = await ctx.get(Secret, spec.credentials_ref) if spec.credentials_ref else None
        has_credentials = secret is not None and "token" in (secret.data or {})
        if not has_credentials:
            status.failure_reason = "InvalidConfiguration"
        elif fixed:
            status.failure_reason = None
        status.phase = "Failed" if status.failure_reason else "Provisioned"
        ctx.set_condition(
            "Ready", has_credentials, "Usable" if has_credentials else "NoCredentials"
        )

    return clusters


def check(*controllers) -> None:
    without = CLUSTER | {"spec": {"addresses": 20}}
    ending = testing.simulate([CREDENTIALS, without, CLUSTER], *controllers)
    assert ending.get(ProxmoxCluster, "dev").status.phase == "Provisioned"
