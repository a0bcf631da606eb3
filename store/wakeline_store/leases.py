"""Who is alive, and who holds which buckets. A lease lasts as long as its holder's row."""

import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields

import sqlalchemy as sql

from wakeline_store.database import Database
from wakeline_store.tables import leases, workers
from wakeline_store.types import Lease, StoreUnavailable


@dataclass(frozen=True)
class Standing:
    """What a worker says of itself with each heartbeat."""

    controllers: dict[str, bool] = field(default_factory=dict)
    """Those that it runs, and for each whether it reaches the servers that it needs."""
    clusters: dict[str, list[str]] = field(default_factory=dict)
    """By controller, those that it reaches."""
    witness: str | None = None
    """The name of its session lock and its subscription, while it has both."""
    was_forgotten: bool = False
    """The store has lost leases, which a worker that is cut off may still act on."""


_STANDING = [each.name for each in fields(Standing)]


@dataclass(frozen=True)
class Roster:
    workers: dict[str, Standing]
    leases: list[Lease]
    expired: list[str] = field(default_factory=list)
    """The workers that this heartbeat found dead. No other heartbeat reports them."""
    unlocked: set[str] = field(default_factory=set)
    """The witnesses whose lock nobody holds. Only a heartbeat with a witness looks."""
    ended: list[Lease] = field(default_factory=list)
    """The leases that the expired workers had."""

    @property
    def witnesses(self) -> dict[str, str]:
        return _witnesses(self.workers)


class Leases:
    def __init__(self, database: Database, installation: str) -> None:
        self._database, self._installation = database, installation
        self._heartbeats = 0
        # Built once: a heartbeat would otherwise spend most of its time on that.
        now, ours = database.now, workers.c.installation == installation
        self._renew = (
            sql.update(workers)
            .where(workers.c.id == sql.bindparam("worker"), workers.c.expires > now)
            .values(expires=now + sql.bindparam("ttl"))
        )
        # Skipping locked rows keeps two workers that clear up at once from waiting on each other.
        expired = sql.select(workers.c.id).where(workers.c.expires <= now, ours)
        self._expired = expired.with_for_update(skip_locked=True)
        # No second look at the clock: a worker is listed for as long as its leases stand.
        self._alive = sql.select(workers.c.id, *(workers.c[x] for x in _STANDING)).where(ours)
        columns = ("controller", "first_bucket", "bucket_count", "holder", "token")
        held = sql.select(*(leases.c[name] for name in columns))
        self._held = held.filter_by(installation=installation)

    async def join(self, worker: str, ttl: float) -> None:
        row = {"id": worker, "installation": self._installation}
        insert = sql.insert(workers).values(**row, expires=self._database.now + ttl)
        await self._database.run(lambda connection: connection.execute(insert))

    async def leave(self, worker: str) -> None:
        delete = sql.delete(workers).where(workers.c.id == worker)
        await self._database.run(lambda connection: connection.execute(delete))

    async def heartbeat(self, worker: str, standing: Standing, ttl: float) -> Roster | None:
        """Extend the worker's leases and end the expired ones. `None` if its own have ended."""
        self._heartbeats += 1
        number = self._heartbeats

        def beat(connection: sql.Connection) -> Roster | None:
            given = {"worker": worker, "ttl": ttl, **vars(standing)}
            if not connection.execute(self._renew, given).rowcount:
                return None
            if number != self._heartbeats:  # It could name a witness that a later one withdrew.
                raise StoreUnavailable("a later heartbeat has overtaken this one")
            return self._roster(connection, looks_at_locks=standing.witness is not None)

        return await self._database.run(beat)

    async def expire(self, dead: Mapping[str, str], own_witness: str) -> bool:
        """End the leases of those workers whose rows still name that witness, and say if any did.

        Our own lock must still be held, which shows that this is the server that we saw theirs on.
        """
        rows = self._alive.where(workers.c.id.in_(dead)).with_for_update(skip_locked=True)

        def end(connection: sql.Connection) -> bool:
            named = {row.id: row.witness for row in connection.execute(rows)}
            names = [own_witness, *dead.values()]
            unlocked = self._database.session_locks.unlocked(connection, names)
            ended = [id for id, name in named.items() if name == dead[id] and name in unlocked]
            if own_witness in unlocked or not ended:
                return False
            connection.execute(sql.update(workers).where(workers.c.id.in_(ended)).values(expires=0))
            return True

        return await self._database.run(end)

    async def claim(self, worker: str, controller: str, ranges: Collection[range]) -> list[Lease]:
        """Take those of the ranges in which every bucket is free."""

        def take(connection: sql.Connection) -> list[Lease]:
            # No constraint that both databases have would keep two ranges from overlapping.
            self._database.lock(connection, f"leases of {self._installation} {controller}")
            held = (each for each in self._leases(connection) if each.controller == controller)
            taken = {bucket for each in held for bucket in each.buckets}
            free = (each for each in ranges if taken.isdisjoint(each))
            if won := [Lease(controller, each, worker, secrets.token_hex(16)) for each in free]:
                connection.execute(sql.insert(leases), [self._row(each) for each in won])
            return won

        return await self._database.run(take)

    async def release(self, held: Collection[Lease]) -> None:
        delete = sql.delete(leases).where(leases.c.token.in_([lease.token for lease in held]))
        await self._database.run(lambda connection: connection.execute(delete))

    def _row(self, lease: Lease) -> dict[str, str | int]:
        return {
            "installation": self._installation,
            "controller": lease.controller,
            "first_bucket": lease.buckets.start,
            "bucket_count": len(lease.buckets),
            "holder": lease.holder,
            "token": lease.token,
        }

    def _leases(self, connection: sql.Connection) -> list[Lease]:
        return [
            Lease(
                x.controller,
                range(x.first_bucket, x.first_bucket + x.bucket_count),
                x.holder,
                x.token,
            )
            for x in connection.execute(self._held)
        ]

    def _roster(self, connection: sql.Connection, *, looks_at_locks: bool) -> Roster:
        # First, because a worker's leases are deleted with its row.
        known = self._leases(connection)
        if expired := list(connection.scalars(self._expired)):
            connection.execute(sql.delete(workers).where(workers.c.id.in_(expired)))
        alive = {id: Standing(*told) for id, *told in connection.execute(self._alive)}
        held = [lease for lease in known if lease.holder in alive]
        ended = [lease for lease in known if lease.holder in expired]
        unlocked = set[str]()
        if looks_at_locks and len(alive) > 1:
            unlocked = self._database.session_locks.unlocked(connection, _witnesses(alive).values())
        return Roster(alive, held, expired, unlocked, ended)


def _witnesses(alive: Mapping[str, Standing]) -> dict[str, str]:
    return {worker: each.witness for worker, each in alive.items() if each.witness}
