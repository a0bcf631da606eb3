"""A role that is taken out of a PulsarPermission keeps its access."""

from typing import Literal

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/streamnative/pulsar-resources-operator/pull/295"


class PulsarPermissionSpec(Model):
    roles: list[str]
    action: Literal["produce", "consume"]


class PulsarPermission(Resource, group="pulsar.example.com", version="v1"):
    spec: PulsarPermissionSpec
    status: Status


class Pulsar:
    @query
    async def grants(self, topic: str) -> dict[str, str]: ...
    async def grant(self, topic: str, role: str, action: str) -> None: ...
    async def revoke(self, topic: str, role: str) -> None: ...


class FakePulsar:
    def __init__(self) -> None:
        self.held: dict[tuple[str, str], str] = {}

    async def grants(self, topic: str) -> dict[str, str]:
        return {role: action for (on, role), action in self.held.items() if on == topic}

    async def grant(self, topic: str, role: str, action: str) -> None:
        self.held[topic, role] = action

    async def revoke(self, topic: str, role: str) -> None:
        self.held.pop((topic, role), None)

    def inventory(self) -> list[str]:
        return sorted(f"{on} {role} {action}" for (on, role), action in self.held.items())


KIND = {"apiVersion": "pulsar.example.com/v1", "kind": "PulsarPermission"}
NAMED = KIND | {"metadata": {"name": "orders"}}
SAMPLES = [NAMED | {"spec": {"roles": ["shop", "audit"], "action": "consume"}}]


def make(fixed: bool) -> Controller:
    rules = Controller(PulsarPermission, services={Pulsar: Pulsar()}, fakes={Pulsar: FakePulsar})

    @rules.reconcile
    async def reconcile(rule: PulsarPermission, ctx: Context) -> Poll:
        pulsar, topic = ctx.service(Pulsar), f"{rule.metadata.namespace}/{rule.metadata.name}"
        held = await pulsar.grants(topic)
        for role in rule.spec.roles:
            if held.get(role) != rule.spec.action:
                await pulsar.grant(topic, role, rule.spec.action)
        if fixed:
            for role in sorted(held.keys() - rule.spec.roles):
                await pulsar.revoke(topic, role)
        return Poll(after=300)

    @rules.finalize
    async def withdraw(rule: PulsarPermission, ctx: Context) -> None:
        pulsar, topic = ctx.service(Pulsar), f"{rule.metadata.namespace}/{rule.metadata.name}"
        for role in await pulsar.grants(topic):
            await pulsar.revoke(topic, role)

    return rules


def check(*controllers) -> None:
    fewer = NAMED | {"spec": {"roles": ["shop"], "action": "consume"}}
    ending = testing.simulate([*SAMPLES, fewer], *controllers)
    assert ending.fakes[Pulsar].inventory() == ["default/orders shop consume"]
