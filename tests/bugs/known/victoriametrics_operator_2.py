"""A changed rule reaches no VMAlert once the cluster has more than one of them."""

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Poll, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/VictoriaMetrics/operator/issues/2"
ALERT = {"apiVersion": "victoriametrics.com/v1", "kind": "VMAlert", "metadata": {"name": "main"}}
RULE = ALERT | {"kind": "VMRule", "metadata": {"name": "down"}, "spec": {"expr": "up == 0"}}
SAMPLES = [ALERT, RULE]


class VMAlert(Resource, group="victoriametrics.com", version="v1"):
    status: Status


class RuleSpec(Model):
    expr: str = Field(min_length=1)


class VMRule(Resource, group="victoriametrics.com", version="v1"):
    spec: RuleSpec
    status: Status


async def render(namespace: str, ctx: Context) -> dict[str, str]:
    rules = await ctx.list(VMRule, namespace=namespace, fresh=True)
    live = [each for each in rules if not each.metadata.deletion_timestamp]
    return {"rules": "\n".join(sorted(f"{each.metadata.name}: {each.spec.expr}" for each in live))}


def make(fixed: bool) -> list[Controller]:
    alerts = Controller(VMAlert, owns=[ConfigMap], reads=[VMRule])
    rules = Controller(VMRule, reads=[VMAlert, VMRule], writes=[ConfigMap])

    @alerts.reconcile
    async def deploy(alert: VMAlert, ctx: Context) -> None:
        data = await render(alert.metadata.namespace, ctx)
        named = Metadata(name=f"{alert.metadata.name}-rules")
        await ctx.ensure(ConfigMap(metadata=named, data=data))
        ctx.set_condition("Ready", True, "Configured")

    @rules.reconcile
    @rules.finalize
    async def publish(rule: VMRule, ctx: Context) -> Poll | None:
        found, namespace = await ctx.list(VMAlert, fresh=True), rule.metadata.namespace
        if not fixed and len(found) != 1:
            return None
        data, retry = await render(namespace, ctx), None
        for alert in found:
            if alert.metadata.namespace != namespace or alert.metadata.deletion_timestamp:
                continue
            config = await ctx.get(ConfigMap, f"{alert.metadata.name}-rules", fresh=True)
            if config is None:  # It may be about to appear, with older rules.
                retry = Poll(after=5, pending=True)
            elif config.is_owned_by(alert) and (config.data or {}).get("rules") != data["rules"]:
                await ctx.patch(config, {"data": data})
        return retry

    return [alerts, rules]


def check(*controllers) -> None:
    ending = testing.simulate([ALERT, ALERT | {"metadata": {"name": "spare"}}, RULE], *controllers)
    assert [each.data["rules"] for each in ending.all(ConfigMap)] == ["down: up == 0"] * 2
