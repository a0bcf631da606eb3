"""A DatabaseUser is a Postgres role, with its generated password in a Secret of the same name.

To rotate the password, delete the Secret. DATABASE_URL is an administrator's connection.
"""

import os

from psycopg import AsyncConnection, OperationalError
from psycopg.sql import SQL, Identifier

from wakeline import (
    Context,
    Controller,
    Metadata,
    PermanentError,
    Poll,
    Resource,
    Sensitive,
    Status,
    query,
)
from wakeline.kinds import Secret

LONGEST_ROLE = 63


class DatabaseUser(Resource, group="db.example.com", version="v1"):
    status: Status

    @property
    def role(self) -> str:
        """A namespace has no dot, so no two objects share a role."""
        return f"{self.metadata.namespace}.{self.metadata.name}"


class Postgres:
    def __init__(self, url: str) -> None:
        self._url = url

    @query
    async def accepts(self, role: str, password: Sensitive[str]) -> bool:
        try:
            connection = await AsyncConnection.connect(self._url, user=role, password=password)
        except OperationalError:
            return False
        await connection.close()
        return True

    async def set_role(self, role: str, password: Sensitive[str]) -> None:
        async with await AsyncConnection.connect(self._url) as admin:
            found = await admin.execute("SELECT FROM pg_roles WHERE rolname = %s", [role])
            verb = SQL("ALTER" if found.rowcount else "CREATE")
            statement = SQL("{} ROLE {} LOGIN PASSWORD {}")
            await admin.execute(statement.format(verb, Identifier(role), password))

    async def drop_role(self, role: str) -> None:
        async with await AsyncConnection.connect(self._url) as admin:
            await admin.execute(SQL("DROP ROLE IF EXISTS {}").format(Identifier(role)))


class FakePostgres:
    def __init__(self) -> None:
        self.passwords: dict[str, str] = {}

    async def accepts(self, role: str, password: str) -> bool:
        return self.passwords.get(role) == password

    async def set_role(self, role: str, password: str) -> None:
        self.passwords[role] = password

    async def drop_role(self, role: str) -> None:
        self.passwords.pop(role, None)

    def inventory(self) -> list[str]:
        return sorted(self.passwords)


users = Controller(
    DatabaseUser,
    owns=[Secret],
    services={Postgres: Postgres(os.environ.get("DATABASE_URL", ""))},
    fakes={Postgres: FakePostgres},
)


@users.reconcile
async def provide(user: DatabaseUser, ctx: Context) -> Poll:
    if len(user.role) > LONGEST_ROLE:  # Postgres would cut it short, and it could be another's.
        raise PermanentError(f"{user.role} is too long for a role", reason="NameTooLong")
    stored = await ctx.get(Secret, user.metadata.name)
    password = (stored and stored.text("password")) or await ctx.password()
    # The Secret comes first: after a crash, it is the only place that knows the password.
    entries = {"username": user.role, "password": password}
    secret = Secret(metadata=Metadata(name=user.metadata.name), string_data=entries)
    await ctx.ensure(secret)
    if not await ctx.service(Postgres).accepts(user.role, password):
        await ctx.service(Postgres).set_role(user.role, password)
    ctx.set_condition("Ready", True, "Provided")
    return Poll(after=300)  # Postgres tells nobody when a role is changed by hand.


@users.finalize
async def remove(user: DatabaseUser, ctx: Context) -> None:
    if len(user.role) <= LONGEST_ROLE:
        await ctx.service(Postgres).drop_role(user.role)
