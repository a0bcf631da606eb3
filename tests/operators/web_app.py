"""A WebApp is a Deployment, a Service, a ConfigMap and, if it has a host, an Ingress."""

import re
from hashlib import sha256

from kubernetes import client as k8s
from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, ReconcileError, Resource, Status
from wakeline.kinds import ConfigMap, Deployment, Ingress, Service

LABEL = r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?"
SAMPLES = [
    {
        "apiVersion": "web.example.com/v1",
        "kind": "WebApp",
        "metadata": {"name": "shop"},
        "spec": {"image": "shop:1.4", "host": "shop.example.com", "config": {"THEME": "dark"}},
    }
]


class WebAppSpec(Model):
    image: str
    replicas: int = 2
    port: int = 8080
    host: str | None = None
    config: dict[str, str] = Field(default_factory=dict)


class WebApp(Resource, group="web.example.com", version="v1"):
    spec: WebAppSpec
    status: Status


def check(name: str, spec: WebAppSpec) -> None:
    host = spec.host or "none"
    valid = {
        "metadata.name": re.fullmatch(LABEL, name),
        "spec.image": re.fullmatch(r"\S+", spec.image),
        "spec.replicas": 0 <= spec.replicas <= 1000,
        "spec.port": 0 < spec.port < 65536,
        "spec.host": len(host) <= 253 and re.fullmatch(rf"{LABEL}(\.{LABEL})*", host),
        "spec.config": all(re.fullmatch(r"[A-Za-z_]\w{0,99}", k, re.ASCII) for k in spec.config),
    }
    if wrong := [field for field, holds in valid.items() if not holds]:
        raise ReconcileError(f"not valid: {', '.join(wrong)}", reason="InvalidSpec")


def servers(name: str, spec: WebAppSpec, labels: dict[str, str]) -> k8s.V1DeploymentSpec:
    checksum = sha256(repr(sorted(spec.config.items())).encode()).hexdigest()
    container = k8s.V1Container(
        name="app",
        image=spec.image,
        ports=[k8s.V1ContainerPort(name="http", container_port=spec.port)],
        env_from=[k8s.V1EnvFromSource(config_map_ref=k8s.V1ConfigMapEnvSource(name=name))],
    )
    metadata = k8s.V1ObjectMeta(labels=labels, annotations={"web.example.com/checksum": checksum})
    template = k8s.V1PodTemplateSpec(metadata=metadata, spec=k8s.V1PodSpec(containers=[container]))
    selector = k8s.V1LabelSelector(match_labels=labels)
    return k8s.V1DeploymentSpec(replicas=spec.replicas, selector=selector, template=template)


def routing(name: str, host: str) -> k8s.V1IngressSpec:
    service = k8s.V1IngressServiceBackend(name=name, port=k8s.V1ServiceBackendPort(number=80))
    backend = k8s.V1IngressBackend(service=service)
    path = k8s.V1HTTPIngressPath(path="/", path_type="Prefix", backend=backend)
    rule = k8s.V1IngressRule(host=host, http=k8s.V1HTTPIngressRuleValue(paths=[path]))
    return k8s.V1IngressSpec(rules=[rule])


async def reconcile(app: WebApp, ctx: Context) -> None:
    name, spec = app.metadata.name, app.spec
    check(name, spec)
    named, labels = Metadata(name=name), {"web.example.com/app": name}
    await ctx.ensure(ConfigMap(metadata=named, data=spec.config))
    deployment = await ctx.ensure(Deployment(metadata=named, spec=servers(name, spec, labels)))
    ports = [k8s.V1ServicePort(name="http", port=80, target_port="http")]
    await ctx.ensure(Service(metadata=named, spec=k8s.V1ServiceSpec(selector=labels, ports=ports)))
    if spec.host:
        await ctx.ensure(Ingress(metadata=named, spec=routing(name, spec.host)))
    await ctx.prune()

    seen = deployment.status
    counts = (seen.replicas, seen.updated_replicas, seen.ready_replicas)
    is_current = seen.observed_generation == deployment.metadata.generation
    is_ready = is_current and all((count or 0) == spec.replicas for count in counts)
    ctx.set_condition("Ready", is_ready, "Available" if is_ready else "RollingOut")


def make() -> Controller:
    apps = Controller(WebApp, owns=[ConfigMap, Deployment, Service, Ingress])
    apps.reconcile(reconcile)
    return apps
