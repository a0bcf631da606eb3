"""An operator of database users, whose passwords are in Secrets, and another that reads them."""

import base64

from wakeline import Controller, Model, Resource, Sensitive, Status, describe
from wakeline.kinds import Secret


class DbUserSpec(Model):
    user: str
    pin: Sensitive[str] | None = None
    fails_by: str | None = None


class DbUserStatus(Status):
    version: str | None = None
    problem: str | None = None


class DbUser(Resource, group="test.example.com", version="v1"):
    spec: DbUserSpec
    status: DbUserStatus


class Database:
    async def create(self, user: str, password: Sensitive[str], fails: bool) -> None:
        if fails:
            quoted = password.replace("'", "''")
            raise RuntimeError(f"refused near PASSWORD '{quoted}'")


def text(secret, key):
    return base64.b64decode(secret.data.get(key, "")).decode()


users = Controller(DbUser, services={Database: Database()})
users.watches(Secret, lambda secret: [text(secret, "owner")])


@users.reconcile
async def make_user(user, ctx):
    secret, way = await ctx.get(Secret, user.metadata.name), user.spec.fails_by
    try:
        await ctx.service(Database).create(
            text(secret, "user"), text(secret, "password"), bool(way)
        )
    except RuntimeError as error:
        if way != "caught":
            raise
        user.status.problem = f"tried, but: {error}"
    ctx.event("Made", f"made the user {user.spec.user}")
    note = await ctx.get(Secret, "note")
    is_mine = note and text(note, "owner") == user.metadata.name
    user.status.version = text(note, "version") if is_mine else ""


@users.on_error
async def report(user, error, ctx):
    if user.spec.fails_by == "describe":
        ctx.set_condition("Ready", False, "Failed", describe(error))
    elif user.spec.fails_by == "str":
        user.status.problem = str(error)[:100]


class AuditStatus(Status):
    found: int | None = None


class Audit(Resource, group="test.example.com", version="v1"):
    status: AuditStatus


Untyped = Resource.untyped("test.example.com/v1", "DbUser")
audits = Controller(Audit, reads=[Untyped])


@audits.reconcile
async def count_users(audit, ctx):
    audit.status.found = len(await ctx.list(Untyped))


census = Controller(Audit, name="census", reads=[Untyped])
census.reconcile(count_users)


@census.periodic(every=3600)
async def count_all(ctx):
    ctx.state["users"] = len(await ctx.list(Untyped))
    ctx.log(f"counted {ctx.state['users']}")
