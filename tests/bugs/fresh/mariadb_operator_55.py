"""A database's name goes into GRANT unquoted, so a name with a dash is a syntax error for ever."""

import re
from typing import Annotated

from pydantic import Field

from wakeline import Context, Controller, Model, Poll, Resource, Rule, Status, query, testing

REPORT = "https://github.com/mariadb-operator/mariadb-operator/issues/55"
SAMPLES = [
    {
        "apiVersion": "sql.example.com/v1",
        "kind": "Grant",
        "metadata": {"name": "shop"},
        "spec": {"database": "shop", "username": "clerk"},
    }
]
STATEMENT = re.compile(r"(GRANT|REVOKE) ALL ON (`[^`]+`|\w+)\.\* (?:TO|FROM) '([^']+)'")
Name = Annotated[
    str, Field(pattern=r"^[a-zA-Z0-9_-]+$", max_length=64), Rule("self == oldSelf", "is immutable")
]


class GrantSpec(Model):
    database: Name
    username: Name


class Grant(Resource, group="sql.example.com", version="v1"):
    spec: GrantSpec
    status: Status


class Server:
    @query
    async def granted(self, database: str, user: str) -> bool: ...
    async def execute(self, statement: str) -> None: ...


class FakeServer:
    def __init__(self) -> None:
        self.grants: dict[str, str] = {}

    def granted(self, database: str, user: str) -> bool:
        return f"{database}/{user}" in self.grants

    def execute(self, statement: str) -> None:
        if not (parsed := STATEMENT.fullmatch(statement)):
            raise ValueError(f"error 1064: cannot parse {statement}")
        key = f"{parsed[2].strip('`')}/{parsed[3]}"
        if parsed[1] == "GRANT":
            self.grants[key] = "ALL"
        else:
            self.grants.pop(key, None)

    def inventory(self) -> dict[str, str]:
        return dict(self.grants)


def make(fixed: bool) -> Controller:
    grants = Controller(
        Grant, reads=[Grant], services={Server: Server()}, fakes={Server: FakeServer}
    )

    def target(spec: GrantSpec) -> str:
        return f"`{spec.database}`.*" if fixed else f"{spec.database}.*"

    @grants.reconcile
    async def reconcile(grant: Grant, ctx: Context) -> Poll:
        server, spec = ctx.service(Server), grant.spec
        if not await server.granted(spec.database, spec.username):
            await server.execute(f"GRANT ALL ON {target(spec)} TO '{spec.username}'")
        ctx.set_condition("Ready", True, "Granted")
        return Poll(after=600)

    @grants.finalize
    async def revoke(grant: Grant, ctx: Context) -> None:
        server, spec = ctx.service(Server), grant.spec
        others = await ctx.list(Grant, fresh=True)
        if any(each.spec == spec and not each.metadata.deletion_timestamp for each in others):
            return
        if await server.granted(spec.database, spec.username):
            await server.execute(f"REVOKE ALL ON {target(spec)} FROM '{spec.username}'")

    return grants


def check(*controllers) -> None:
    dashed = SAMPLES[0] | {"spec": {"database": "web-shop", "username": "clerk"}}
    ending = testing.simulate([dashed], *controllers, allow_failure=True)
    assert ending.fakes[Server].granted("web-shop", "clerk")
