"""A Grant of all privileges with the grant option cannot be deleted, as its REVOKE is invalid."""

from typing import Literal

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Status, query, testing

REPORT = "https://github.com/mariadb-operator/mariadb-operator/issues/1747"
GRANT = {"apiVersion": "mariadb.com/v1", "kind": "Grant", "metadata": {"name": "app"}}
SAMPLES = [GRANT | {"spec": {"privileges": ["SELECT", "INSERT", "UPDATE"], "grantOption": True}}]


class GrantSpec(Model):
    privileges: list[Literal["SELECT", "INSERT", "UPDATE", "ALL"]] = Field(min_length=1)
    grant_option: bool = False


class Grant(Resource, group="mariadb.com", version="v1"):
    spec: GrantSpec
    status: Status


class Sql:
    def __init__(self) -> None:
        self.held: set[tuple[str, str]] = set()

    @query
    async def show(self, account: str) -> list[str]:
        return sorted(privilege for holder, privilege in self.held if holder == account)

    async def grant(self, account: str, privileges: list[str]) -> None:
        self.held |= {(account, each) for each in privileges}

    async def revoke(self, account: str, privileges: list[str]) -> None:
        if "ALL" in privileges and "GRANT OPTION" in privileges:
            raise ValueError("1064: REVOKE ALL, GRANT OPTION takes no ON clause")
        self.held -= {(account, each) for each in privileges}

    def inventory(self) -> list[str]:
        return sorted(f"{privilege} to {account}" for account, privilege in self.held)


def make(fixed: bool) -> Controller:
    grants = Controller(Grant, services={Sql: Sql()}, fakes={Sql: Sql})

    async def converge(grant: Grant, wanted: set[str], ctx: Context) -> None:
        sql, account = ctx.service(Sql), f"{grant.metadata.namespace}/{grant.metadata.name}"
        held = set(await sql.show(account))
        surplus = held - wanted
        if fixed and surplus >= {"ALL", "GRANT OPTION"}:
            await sql.revoke(account, ["GRANT OPTION"])
            surplus.remove("GRANT OPTION")
        if surplus:
            await sql.revoke(account, sorted(surplus))
        if wanted - held:
            await sql.grant(account, sorted(wanted - held))

    @grants.reconcile
    async def reconcile(grant: Grant, ctx: Context) -> Poll:
        wanted = {"ALL"} if "ALL" in grant.spec.privileges else set(grant.spec.privileges)
        await converge(grant, wanted | {"GRANT OPTION"} if grant.spec.grant_option else wanted, ctx)
        ctx.set_condition("Ready", True, "Granted")
        return Poll(after=300)

    @grants.finalize
    async def revoke(grant: Grant, ctx: Context) -> None:
        await converge(grant, set(), ctx)

    return grants


def check(*controllers) -> None:
    grant = GRANT | {"spec": {"privileges": ["ALL"], "grantOption": True}}
    ending = testing.simulate([grant, testing.deleted(grant)], *controllers, allow_failure=True)
    assert ending.all(Grant) == []
