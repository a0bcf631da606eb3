import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from prometheus_client import Counter
from psycopg import AsyncConnection, OperationalError
from psycopg.sql import SQL, Identifier
from psycopg_pool import AsyncConnectionPool

from wakeline import Sensitive, query

PASSWORDS_SET = Counter("database_users_passwords_set", "Passwords that were set in Postgres.")


class Postgres:
    def __init__(self, url: str, pool: AsyncConnectionPool) -> None:
        self._url, self._pool = url, pool

    @query
    async def accepts(self, role: str, password: Sensitive[str]) -> bool:
        try:
            connection = await AsyncConnection.connect(self._url, user=role, password=password)
        except OperationalError:
            return False
        await connection.close()
        return True

    async def set_role(self, role: str, password: Sensitive[str]) -> None:
        async with self._pool.connection() as admin:  # One transaction.
            found = await admin.execute("SELECT FROM pg_roles WHERE rolname = %s", [role])
            verb = SQL("ALTER" if found.rowcount else "CREATE")
            statement = SQL("{} ROLE {} LOGIN PASSWORD {}")
            await admin.execute(statement.format(verb, Identifier(role), password))
        PASSWORDS_SET.inc()

    async def drop_role(self, role: str) -> None:
        async with self._pool.connection() as admin:
            await admin.execute(SQL("DROP ROLE IF EXISTS {}").format(Identifier(role)))


@asynccontextmanager
async def open_postgres() -> AsyncIterator[Postgres]:
    url = os.environ["DATABASE_URL"]
    # A pool only logs why it cannot connect. This raises it, and so `wakeline status` shows it.
    await (await AsyncConnection.connect(url)).close()
    pool: AsyncConnectionPool = AsyncConnectionPool(
        url, min_size=1, max_size=4, open=False, check=AsyncConnectionPool.check_connection
    )
    async with pool:
        yield Postgres(url, pool)
