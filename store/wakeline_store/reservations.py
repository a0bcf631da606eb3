"""Shares of what all workers compete for, such as the room on a host."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sql

from wakeline.errors import ReconcileError
from wakeline_store.database import Database
from wakeline_store.tables import reservations
from wakeline_store.types import StoreUnavailable


class Reservations:
    def __init__(self, database: Database, installation: str) -> None:
        self._database = database
        self._installation = installation

    async def decide(
        self, pool: str, key: str, choose: Callable[[dict[str, Any]], Any], seconds: float
    ) -> Any:
        """Replace one key's reservation with what `choose` makes of all. One call at a time."""
        columns, now = reservations.c, self._database.now
        ours = sql.and_(columns.installation == self._installation, columns.pool == pool)

        def decide(connection: sql.Connection) -> Any:
            self._database.lock(connection, f"reservations {self._installation} {pool}")
            connection.execute(sql.delete(reservations).where(ours, columns.expires < now))
            rows = connection.execute(sql.select(columns.key, columns.value).where(ours))
            chosen = choose({row.key: row.value for row in rows})
            connection.execute(sql.delete(reservations).where(ours, columns.key == key))
            if chosen is not None:
                place = {"installation": self._installation, "pool": pool, "key": key}
                row = place | {"value": chosen, "expires": now + seconds}
                connection.execute(sql.insert(reservations).values(**row))
            return chosen

        try:
            return await self._database.run(decide)
        except StoreUnavailable:
            raise ReconcileError("the store does not answer", reason="StoreUnavailable") from None
