"""The upgrade controller fails again and again for as long as there is no NicClusterPolicy."""

from pydantic import Field

from wakeline import Context, Controller, Model, Resource, testing
from wakeline.kinds import Node

REPORT = "https://github.com/Mellanox/network-operator/pull/420"
NODE = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "worker"}}
POLICY = {
    "apiVersion": "mellanox.com/v1",
    "kind": "NicClusterPolicy",
    "metadata": {"name": "nic-cluster-policy"},
    "spec": {"driverVersion": "5.7", "autoUpgrade": True},
}
SAMPLES = [POLICY, NODE]
LABEL = "mellanox.com/upgrade-to"


class PolicySpec(Model):
    driver_version: str = Field(pattern=r"^[0-9]{1,4}(\.[0-9]{1,4}){0,3}$")
    auto_upgrade: bool = False


class NicClusterPolicy(Resource, group="mellanox.com", version="v1", namespaced=False):
    spec: PolicySpec


def make(fixed: bool) -> Controller:
    upgrades = Controller(Node, name="upgrades")
    upgrades.watches(NicClusterPolicy)

    @upgrades.reconcile
    async def reconcile(node: Node, ctx: Context) -> None:
        policy = await ctx.get(NicClusterPolicy, "nic-cluster-policy")
        if (fixed and policy is None) or not policy.spec.auto_upgrade:
            node.metadata.labels.pop(LABEL, None)
        else:
            node.metadata.labels[LABEL] = policy.spec.driver_version

    return upgrades


def check(*controllers) -> None:
    assert not testing.simulate([NODE], *controllers, allow_failure=True).failures
