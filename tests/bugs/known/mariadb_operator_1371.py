"""A deleted Grant is not revoked if its User's account has another name than the User itself."""

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, testing

REPORT = "https://github.com/mariadb-operator/mariadb-operator/issues/1371"
USER = {"apiVersion": "mariadb.com/v1", "kind": "User", "metadata": {"name": "app"}, "spec": {}}
SAMPLES = [USER, USER | {"kind": "Grant", "spec": {"username": "app"}}]


class UserSpec(Model):
    name: str | None = None


class User(Resource, group="mariadb.com", version="v1"):
    spec: UserSpec
    status: Status


class GrantSpec(Model):
    username: str = Field(pattern="^[a-z][a-z0-9]{0,31}$")


class Grant(Resource, group="mariadb.com", version="v1"):
    spec: GrantSpec
    status: Status


class Sql:
    def __init__(self) -> None:
        self.roles: dict[str, str] = {}

    async def assign(self, role: str, account: str) -> None:
        self.roles[role] = account

    async def revoke(self, role: str) -> None:
        self.roles.pop(role, None)

    def inventory(self) -> list[str]:
        return sorted(f"{role} to {account}" for role, account in self.roles.items())


def role_of(grant: Grant) -> str:
    return f"{grant.metadata.namespace}/{grant.metadata.name}"


def make(fixed: bool) -> Controller:
    grants = Controller(Grant, services={Sql: Sql()}, fakes={Sql: Sql})
    grants.watches(User)

    @grants.reconcile
    async def reconcile(grant: Grant, ctx: Context) -> Poll:
        users = await ctx.list(User, namespace=grant.metadata.namespace)
        exists = grant.spec.username in {each.spec.name or each.metadata.name for each in users}
        if exists:
            await ctx.service(Sql).assign(role_of(grant), grant.spec.username)
        else:
            await ctx.service(Sql).revoke(role_of(grant))
        ctx.set_condition("Ready", exists, "Granted" if exists else "UserMissing")
        return Poll(after=300)

    @grants.finalize
    async def revoke(grant: Grant, ctx: Context) -> None:
        if not fixed and await ctx.get(User, grant.spec.username) is None:
            return  # A user's privileges go with the user.
        await ctx.service(Sql).revoke(role_of(grant))

    return grants


def check(*controllers) -> None:
    user, grant = USER | {"spec": {"name": "shop"}}, SAMPLES[1] | {"spec": {"username": "shop"}}
    ending = testing.simulate([user, grant, testing.deleted(grant)], *controllers)
    assert ending.fakes[Sql].inventory() == []
