"""A FluentBitConfig without the optional `service` section crashes the reconcile."""

from typing import Literal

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
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/fluent/fluent-operator/issues/1231"
SAMPLES = [
    {
        "apiVersion": "fluentbit.example.com/v1",
        "kind": "FluentBitConfig",
        "metadata": {"name": "logs"},
        "spec": {"output": "stdout"},
    }
]


class Emitter(Model):
    emitter_name: str | None = Field(default=None, pattern="^[a-z_]+$")
    emitter_storage: Literal["memory", "filesystem"] | None = None


class ConfigSpec(Model):
    output: Literal["stdout", "forward", "null"]
    service: Emitter | None = None


class FluentBitConfig(Resource, group="fluentbit.example.com", version="v1"):
    spec: ConfigSpec
    status: Status


def make(fixed: bool) -> Controller:
    configs = Controller(FluentBitConfig, owns=[ConfigMap])

    @configs.reconcile
    async def reconcile(config: FluentBitConfig, ctx: Context) -> None:
        namespace, service = config.metadata.namespace, config.spec.service
        lines = ["[FILTER]", "Name rewrite_tag", f"Match kube.{namespace}.*"]
        if service is not None or not fixed:
            lines.append(f"Emitter_Name {service.emitter_name or f'from_{namespace}'}")
            if service.emitter_storage:
                lines.append(f"Emitter_Storage.type {service.emitter_storage}")
        lines += ["[OUTPUT]", f"Name {config.spec.output}", f"Match {namespace}.*"]
        named = Metadata(name=config.metadata.name)
        await ctx.ensure(ConfigMap(metadata=named, data={"fluent-bit.conf": "\n".join(lines)}))
        ctx.set_condition("Ready", True, "Rendered")

    return configs


def check(*controllers) -> None:
    assert testing.simulate(SAMPLES, *controllers, allow_failure=True).get(ConfigMap, "logs")
