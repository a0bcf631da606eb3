"""Room that is held on hosts. A reservation need only last until its host can show the server."""

from collections.abc import Callable

import sqlalchemy as sql

from wakeline.errors import ReconcileError
from wakeline_store.database import Database
from wakeline_store.tables import reservations
from wakeline_store.types import StoreUnavailable

Held = tuple[str, int, int]
"""A host, millicores and bytes."""

_LIFE = 600
_FOR_GOOD = 2**33


class Reservations:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def decide(
        self,
        installation: str,
        uid: str,
        choose: Callable[[dict[str, Held]], Held | None],
        *,
        lasting: bool = False,
    ) -> Held | None:
        """Replace one UID's reservation with what `choose` makes of all. One call at a time."""
        ours, now = reservations.c.installation == installation, self._database.now
        life = _FOR_GOOD if lasting else _LIFE
        columns = [reservations.c[name] for name in ("uid", "host", "millicores", "memory")]

        def decide(connection: sql.Connection) -> Held | None:
            self._database.lock(connection, "reservations")
            connection.execute(sql.delete(reservations).where(ours, reservations.c.expires < now))
            rows = connection.execute(sql.select(*columns).where(ours))
            chosen = choose({row.uid: (row.host, row.millicores, row.memory) for row in rows})
            connection.execute(sql.delete(reservations).where(ours, reservations.c.uid == uid))
            if chosen:
                row = dict(zip(("host", "millicores", "memory"), chosen, strict=True))
                key = {"installation": installation, "uid": uid, "expires": now + life}
                connection.execute(sql.insert(reservations).values(**key, **row))
            return chosen

        try:
            return await self._database.run(decide)
        except StoreUnavailable:
            raise ReconcileError("the store does not answer", reason="StoreUnavailable") from None
