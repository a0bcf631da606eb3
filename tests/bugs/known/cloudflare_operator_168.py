"""A new binding reaches the tunnel's ConfigMap, but its Pods are not restarted to read that."""

from hashlib import sha256

from pydantic import Field

from wakeline import (
    Context,
    Controller,
    Metadata,
    Model,
    Resource,
    Status,
    testing,
)
from wakeline.kinds import ConfigMap, Deployment, Pod

REPORT = "https://github.com/adyanth/cloudflare-operator/issues/168"
SAMPLES = [
    {
        "apiVersion": "cloudflare.example.com/v1",
        "kind": "Tunnel",
        "metadata": {"name": "home"},
        "spec": {"domain": "example.com"},
    },
    {
        "apiVersion": "cloudflare.example.com/v1",
        "kind": "TunnelBinding",
        "metadata": {"name": "whoami"},
        "spec": {"tunnel": "home", "port": 80},
    },
]


class TunnelSpec(Model):
    domain: str = Field(pattern="^[a-z0-9.-]+$")


class Tunnel(Resource, group="cloudflare.example.com", version="v1"):
    spec: TunnelSpec
    status: Status


class BindingSpec(Model):
    tunnel: str = Field(min_length=1)
    port: int = Field(ge=1, le=65535)


class TunnelBinding(Resource, group="cloudflare.example.com", version="v1"):
    spec: BindingSpec


def make(fixed: bool) -> Controller:
    tunnels = Controller(Tunnel, owns=[ConfigMap, Deployment])
    tunnels.watches(TunnelBinding, lambda binding: [binding.spec.tunnel])

    @tunnels.reconcile
    async def reconcile(tunnel: Tunnel, ctx: Context) -> None:
        name, here = tunnel.metadata.name, tunnel.metadata.namespace
        bindings = await ctx.list(TunnelBinding, namespace=here, fields={"spec.tunnel": name})
        ports = sorted((each.metadata.name, each.spec.port) for each in bindings)
        rules = [f"{host}.{tunnel.spec.domain}: http://{host}:{port}" for host, port in ports]
        config = "\n".join([*rules, "default: 404"])
        await ctx.ensure(ConfigMap(metadata=Metadata(name=name), data={"ingress": config}))

        meta = {"labels": {"tunnel": name}}
        if fixed:
            meta["annotations"] = {"checksum": sha256(config.encode()).hexdigest()}
        mount = {"name": "config", "mountPath": "/etc/cloudflared"}
        container = {"name": "cloudflared", "image": "cloudflared:1", "volumeMounts": [mount]}
        pod = {
            "containers": [container],
            "volumes": [{"name": "config", "configMap": {"name": name}}],
        }
        spec = {"replicas": 1, "selector": {"matchLabels": meta["labels"]}}
        spec["template"] = {"metadata": meta, "spec": pod}
        await ctx.ensure(Deployment(metadata=Metadata(name=name), spec=spec))

    return tunnels


def check(*controllers) -> None:
    ending = testing.simulate(SAMPLES, *controllers)
    bound = ending.get(TunnelBinding, "whoami").metadata.creation_timestamp
    assert [pod.metadata.creation_timestamp >= bound for pod in ending.all(Pod)] == [True]
