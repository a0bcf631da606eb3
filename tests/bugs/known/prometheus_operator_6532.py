"""One AlertmanagerConfig whose Secret holds a bad URL keeps all the others from being applied."""

import re
from base64 import b64decode

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Rule, Status, testing
from wakeline.kinds import Secret, StatefulSet

REPORT = "https://github.com/prometheus-operator/prometheus-operator/issues/6532"
API = {"apiVersion": "monitoring.example.com/v1"}
SECRET = {"apiVersion": "v1", "kind": "Secret"}
SAMPLES = [
    API | {"kind": "Alertmanager", "metadata": {"name": "main"}, "spec": {"replicas": 3}},
    SECRET | {"metadata": {"name": "slack"}, "stringData": {"url": "https://chat.example.com/a"}},
    API | {"kind": "AlertmanagerConfig", "metadata": {"name": "ops"}, "spec": {"secret": "slack"}},
]
NAME = Rule("self.metadata.name.matches('^[a-z][-a-z0-9]{0,39}$')", "the name is not a short label")
URL = re.compile(r"https?://[!-~]+")


class ManagerSpec(Model):
    replicas: int = Field(default=1, ge=0, le=9)


class ManagerStatus(Status):
    rejected: list[str] = Field(default=[])


class Alertmanager(Resource, group="monitoring.example.com", version="v1", rules=[NAME]):
    spec: ManagerSpec
    status: ManagerStatus


class ConfigSpec(Model):
    secret: str = Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")


class AlertmanagerConfig(Resource, group="monitoring.example.com", version="v1"):
    spec: ConfigSpec


def render(receivers: dict[str, str]) -> str:
    for name, url in receivers.items():
        if not URL.fullmatch(url):
            raise ValueError(f"the configuration does not load: {name} has a bad URL")
    return "receivers:\n" + "".join(f"  {name}: {url}\n" for name, url in sorted(receivers.items()))


def make(fixed: bool) -> Controller:
    controller = Controller(Alertmanager, owns=[StatefulSet, Secret])
    controller.watches(AlertmanagerConfig)
    controller.watches(Secret)

    @controller.reconcile
    async def reconcile(manager: Alertmanager, ctx: Context) -> None:
        receivers, rejected, name = {}, [], manager.metadata.name
        for config in await ctx.list(AlertmanagerConfig, namespace=manager.metadata.namespace):
            secret = await ctx.get(Secret, config.spec.secret)
            url = b64decode(((secret and secret.data) or {}).get("url", "")).decode("latin-1")
            if not url or (fixed and not URL.fullmatch(url)):
                rejected.append(config.metadata.name)
            else:
                receivers[config.metadata.name] = url
        named, labels = Metadata(name=f"alertmanager-{name}"), {"alertmanager": name}
        await ctx.ensure(Secret(metadata=named, string_data={"config": render(receivers)}))
        pod = {"containers": [{"name": "alertmanager", "image": "alertmanager:0.27"}]}
        # The server reloads this file by itself.
        pod["volumes"] = [{"name": "config", "secret": {"secretName": named.name}}]
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": manager.spec.replicas, "selector": {"matchLabels": labels}}
        await ctx.ensure(
            StatefulSet(metadata=Metadata(name=name), spec=spec | {"template": template})
        )
        manager.status.rejected = sorted(rejected)

    return controller


def check(*controllers) -> None:
    typo = SECRET | {"metadata": {"name": "typo"}, "stringData": {"url": "chat.example.com"}}
    config = SAMPLES[2] | {"metadata": {"name": "web"}, "spec": {"secret": "typo"}}
    steps = [*SAMPLES[:2], typo, config, SAMPLES[2]]
    ending = testing.simulate(steps, *controllers, allow_failure=True)
    assert "ops:" in ending.get(Secret, "alertmanager-main").text("config")
