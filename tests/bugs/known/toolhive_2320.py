"""A proxy's new configuration reaches its ConfigMap, but the Pods keep running with the old one."""

from hashlib import sha256

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap, Deployment

REPORT = "https://github.com/stacklok/toolhive/pull/2320"
SAMPLE = {
    "apiVersion": "toolhive.stacklok.dev/v1",
    "kind": "RemoteProxy",
    "metadata": {"name": "docs"},
    "spec": {"remoteUrl": "https://mcp.example.com"},
}
SAMPLES = [SAMPLE]


class ProxySpec(Model):
    remote_url: str = Field(min_length=1)
    jwks_url: str | None = None


class RemoteProxy(Resource, group="toolhive.stacklok.dev", version="v1"):
    spec: ProxySpec
    status: Status


def make(fixed: bool) -> Controller:
    proxies = Controller(RemoteProxy, owns=[ConfigMap, Deployment])

    @proxies.reconcile
    async def reconcile(proxy: RemoteProxy, ctx: Context) -> None:
        name, config = proxy.metadata.name, proxy.spec.model_dump_json(exclude_none=True)
        named = Metadata(name=f"{name}-runconfig")
        await ctx.ensure(ConfigMap(metadata=named, data={"runconfig.json": config}))

        # The proxy reads this file once, when it starts.
        mount = {"name": "config", "mountPath": "/etc/runconfig"}
        container = {"name": "proxy", "image": "proxyrunner:0.4", "volumeMounts": [mount]}
        volume = {"name": "config", "configMap": {"name": named.name}}
        labels = {"remote-proxy": name}
        metadata = {"labels": labels}
        if fixed:
            metadata["annotations"] = {"runconfig-checksum": sha256(config.encode()).hexdigest()}
        template = {"metadata": metadata, "spec": {"containers": [container], "volumes": [volume]}}
        spec = {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}
        child = await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))

        counts = child.status.replicas, child.status.updated_replicas, child.status.ready_replicas
        is_ready = child.status.observed_generation == child.metadata.generation and counts == (
            1,
            1,
            1,
        )
        ctx.set_condition("Ready", is_ready, "Available" if is_ready else "Progressing")

    return proxies


def check(*controllers) -> None:
    edited = SAMPLE | {"spec": SAMPLE["spec"] | {"jwksUrl": "https://login.example.com/certs"}}
    before = testing.simulate([SAMPLE], *controllers).get(Deployment, "docs")
    after = testing.simulate([SAMPLE, edited], *controllers).get(Deployment, "docs")
    assert after.spec.template != before.spec.template
