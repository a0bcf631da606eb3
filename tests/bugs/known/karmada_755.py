"""Dividing replicas by weight crashes when none of the policy's clusters exists."""

from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Metadata, Model, Resource, Status, testing
from wakeline.kinds import ConfigMap

REPORT = "https://github.com/karmada-io/karmada/pull/755"
MEMBERS = [
    {"apiVersion": "karmada.io/v1", "kind": "Cluster", "metadata": {"name": name}}
    for name in ("member1", "member2")
]
POLICY = {
    "apiVersion": "karmada.io/v1",
    "kind": "ReplicaSchedulingPolicy",
    "metadata": {"name": "nginx"},
    "spec": {"totalReplicas": 10, "weights": {"member1": 1, "member2": 2}},
}
SAMPLES = [*MEMBERS, POLICY]


class Cluster(Resource, group="karmada.io", version="v1", namespaced=False):
    pass


class PolicySpec(Model):
    total_replicas: int = Field(ge=0, le=1000)
    weights: dict[str, Annotated[int, Field(ge=1, le=100)]]


class ReplicaSchedulingPolicy(Resource, group="karmada.io", version="v1"):
    spec: PolicySpec
    status: Status


def divide(total: int, weights: dict[str, int]) -> dict[str, int]:
    shares = {name: total * weight // sum(weights.values()) for name, weight in weights.items()}
    heaviest = sorted(weights, key=lambda name: (-weights[name], name))
    for index in range(total - sum(shares.values())):
        shares[heaviest[index]] += 1
    return shares


def make(fixed: bool) -> Controller:
    policies = Controller(ReplicaSchedulingPolicy, owns=[ConfigMap])
    policies.watches(Cluster)

    @policies.reconcile
    async def reconcile(policy: ReplicaSchedulingPolicy, ctx: Context) -> None:
        members = {each.metadata.name for each in await ctx.list(Cluster)}
        matched = {name: weight for name, weight in policy.spec.weights.items() if name in members}
        shares = {} if fixed and not matched else divide(policy.spec.total_replicas, matched)
        data = {"replicas": ",".join(f"{name}={shares[name]}" for name in sorted(shares))}
        await ctx.ensure(ConfigMap(metadata=Metadata(name=policy.metadata.name), data=data))
        ctx.set_condition("Ready", bool(matched), "Divided" if matched else "NoClusterMatches")

    return policies


def check(*controllers) -> None:
    elsewhere = POLICY | {"spec": {"totalReplicas": 10, "weights": {"member3": 1}}}
    ending = testing.simulate([*MEMBERS, elsewhere], *controllers, allow_failure=True)
    conditions = ending.get(ReplicaSchedulingPolicy, "nginx").status.conditions
    assert [each.reason for each in conditions] == ["NoClusterMatches"]
