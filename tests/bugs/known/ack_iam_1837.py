"""A policy is compared as text with IAM's reformatted copy, so some roles are updated for ever."""

import orjson

from wakeline import (
    Context,
    Controller,
    Model,
    Poll,
    ReconcileError,
    Resource,
    Status,
    query,
    testing,
)

REPORT = "https://github.com/aws-controllers-k8s/community/issues/1837"
POLICY = '{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Action":"sts:AssumeRole"}]}'
ROLE = {"apiVersion": "iam.services.k8s.aws/v1alpha1", "kind": "Role", "metadata": {"name": "app"}}
SAMPLES = [ROLE | {"spec": {"policy": POLICY}}]


class RoleSpec(Model):
    policy: str


class Role(Resource, group="iam.services.k8s.aws", version="v1alpha1"):
    spec: RoleSpec
    status: Status


class Iam:
    @query
    async def policy(self, role: str) -> str | None: ...
    async def put(self, role: str, policy: str) -> None: ...
    async def remove(self, role: str) -> None: ...


class FakeIam:
    def __init__(self) -> None:
        self.roles: dict[str, str] = {}

    def policy(self, role: str) -> str | None:
        return self.roles.get(role)

    def put(self, role: str, policy: str) -> None:
        self.roles[role] = orjson.dumps(orjson.loads(policy)).decode()

    def remove(self, role: str) -> None:
        self.roles.pop(role, None)

    def inventory(self) -> dict[str, str]:
        return dict(self.roles)


def key(obj: Resource) -> str:
    return f"{obj.metadata.namespace}/{obj.metadata.name}"


def make(fixed: bool) -> Controller:
    roles = Controller(Role, services={Iam: Iam()}, fakes={Iam: FakeIam})

    @roles.reconcile
    async def reconcile(role: Role, ctx: Context) -> Poll:
        try:
            compact = orjson.dumps(orjson.loads(role.spec.policy)).decode()
        except ValueError:
            raise ReconcileError("the policy is not JSON") from None
        iam, wanted = ctx.service(Iam), compact if fixed else role.spec.policy
        if not (synced := await iam.policy(key(role)) == wanted):
            await iam.put(key(role), role.spec.policy)
        ctx.set_condition("Ready", synced, "Synced" if synced else "Updating")
        return Poll(after=600 if synced else 5, pending=not synced)

    @roles.finalize
    async def remove(role: Role, ctx: Context) -> None:
        await ctx.service(Iam).remove(key(role))

    return roles


def check(*controllers) -> None:
    spaced = SAMPLES[0] | {"spec": {"policy": POLICY.replace(",", ", ")}}
    role = testing.simulate([spaced], *controllers).get(Role, "app")
    assert [each.reason for each in role.status.conditions] == ["Synced"]
