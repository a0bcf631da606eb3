"""A worker's place among the others: it heartbeats, takes its share, and hands over.

Leases end with the worker's row, by the database's clock. The worker stops a margin earlier by
its own, counted from before the heartbeat was sent, so it needs no answer to know when to stop.
"""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from wakeline import tasks
from wakeline.backoff import RECONNECT
from wakeline.events.log import Log
from wakeline.health import Health
from wakeline.reconciler.balance import is_outreached, plan
from wakeline.reconciler.station import Station
from wakeline.store.database import Database
from wakeline.store.leases import Leases, Roster, Serves
from wakeline.store.types import StoreUnavailable

logger = logging.getLogger("wakeline")

TTL = 5.0

_MARGIN = 0.75
_TICK = 0.3
_HURRIED_TICK = 0.05
_PART = "store"
_OUTREACHED_FOR = 8
"""Workers notice at different times that a cluster has gone or come back. That is no reason."""


class _Term:
    """One unbroken membership. Once it has lapsed, a late heartbeat cannot revive it."""

    def __init__(self, name: str) -> None:
        self.id = f"{name}-{secrets.token_hex(3)}"
        self.valid_until = time.monotonic() + TTL - _MARGIN

    @staticmethod
    def name_in(id: str) -> str:
        return id.rpartition("-")[0]

    def is_valid(self) -> bool:
        return time.monotonic() < self.valid_until

    def renew(self, asked_at: float) -> None:
        if self.is_valid():
            self.valid_until = asked_at + TTL - _MARGIN

    async def until_lapsed(self) -> None:
        while self.is_valid():
            await asyncio.sleep(self.valid_until - time.monotonic())
        logger.warning("our leases have run out: no heartbeat reached the store in time")


class Membership:
    def __init__(
        self,
        name: str,
        database: Database,
        log: Log,
        stations: Sequence[Station],
        health: Health,
        on_death: Callable[[str], None],
    ) -> None:
        self._name, self._database, self._log = name, database, log
        self._leases = Leases(database, log.settings.installation)
        self._stations, self._health = stations, health
        self._on_death = on_death
        self.peers: list[str] = []
        """The names of the workers that were alive at the last heartbeat."""
        self._store_was_lost = False
        self._reported: dict[str, int] = {}
        self._outreached_since: dict[str, float] = {}
        health.expect(_PART)

    async def run(self, stop: asyncio.Event) -> None:
        """Once `stop` is set, hand over each share as it falls idle, and return."""
        term: _Term | None = None

        async def join() -> None:
            nonlocal term
            term = await self._join()

        while not stop.is_set():
            await tasks.race(join(), stop.wait())
            if term is None:
                return
            try:
                await tasks.race(self._serve(term, stop), term.until_lapsed())
            finally:
                await self._leave(term)
                term = None

    async def leave_as_dead(self) -> None:
        """After `run`: the next worker to heartbeat then tells of a death."""
        with suppress(StoreUnavailable, TimeoutError):
            async with asyncio.timeout(1):
                await self._leases.join(_Term(self._name).id, ttl=0)

    async def _join(self) -> _Term:
        if self._store_was_lost:  # Others may not know yet, and go on under their old leases.
            await asyncio.sleep(TTL)
            self._store_was_lost = False
        failures = 0
        while True:
            try:
                await self._database.migrate()
                term = _Term(self._name)
                await self._leases.join(term.id, TTL)
                return term
            except StoreUnavailable as error:
                failures += 1
                self._health.fail(_PART, str(error))
                await asyncio.sleep(min(RECONNECT.delay(failures), 1))

    async def _leave(self, term: _Term) -> None:
        term.valid_until = 0
        await asyncio.gather(*(station.drop(station.leases) for station in self._stations))
        with suppress(StoreUnavailable, TimeoutError):
            async with asyncio.timeout(1):
                await self._leases.leave(term.id)

    async def _serve(self, term: _Term, stop: asyncio.Event) -> None:
        # Time for the others to notice, if this store is new and they hold leases from the old.
        may_claim_at = time.monotonic() + _TICK
        interruptions = self._database.interruptions
        while not (stop.is_set() and not any(station.leases for station in self._stations)):
            serves = {} if stop.is_set() else self._serves()
            asked_at = time.monotonic()
            try:
                roster = await self._leases.heartbeat(term.id, serves, TTL)
                if roster is None:
                    logger.warning("the store has forgotten this worker, which joins again")
                    self._store_was_lost = term.is_valid()
                    return
                term.renew(asked_at)
                if interruptions != self._database.interruptions:
                    interruptions = self._database.interruptions
                    for station in self._stations:
                        station.doubt_rows()
                self.peers = sorted({_Term.name_in(id) for id in roster.workers})
                for worker in roster.expired:
                    logger.info("the worker %s has stopped its heartbeat", worker)
                    self._on_death(worker)
                for station in self._stations if asked_at >= may_claim_at else ():
                    await self._rebalance(station, term, roster)
                self._health.ok(_PART)
            except StoreUnavailable as error:
                self._health.fail(_PART, str(error))
            if stop.is_set():
                await asyncio.sleep(_HURRIED_TICK)
            else:
                await tasks.wait(stop, _TICK)

    def _serves(self) -> Serves:
        serves = {}
        for station in self._stations:
            since = self._outreached_since.get(station.name, math.inf)
            serves[station.name] = station.review() and time.monotonic() - since < _OUTREACHED_FOR
            serves |= {f"{station.name} in {name}": True for name in station.clusters_in_reach}
        return serves

    def _compare_reach(self, station: Station, roster: Roster) -> None:
        """A partition has keys of every cluster, so it belongs with those who reach the most."""
        prefix = f"{station.name} in "
        others = (
            {name.removeprefix(prefix) for name in serves if name.startswith(prefix)}
            for serves in roster.workers.values()
            if serves.get(station.name)
        )
        if is_outreached(station.clusters_in_reach, others):
            self._outreached_since.setdefault(station.name, time.monotonic())
        else:
            self._outreached_since.pop(station.name, None)

    async def _rebalance(self, station: Station, term: _Term, roster: Roster) -> None:
        leases = [lease for lease in roster.leases if lease.controller == station.name]
        ours = {lease for lease in leases if lease.holder == term.id}
        await station.drop(station.leases - ours)
        # The answer to a claim or a release can be lost. The roster has the truth.
        for lease in ours - station.leases:
            station.hold(lease, term.is_valid)
        if (partitions := self._log.partitions) is None:
            return
        self._compare_reach(station, roster)
        workers = roster.workers.items()
        able = {id: serves[station.name] for id, serves in workers if station.name in serves}
        moves = plan(term.id, able, {lease.partition: lease.holder for lease in leases}, partitions)
        if idle := station.shed(moves.surplus):
            await station.drop(set(idle))
            await self._leases.release(idle)
        if moves.claim:
            for lease in await self._leases.claim(term.id, station.name, moves.claim):
                station.hold(lease, term.is_valid)
        if self._reported.get(station.name, 0) != (held := len(station.leases)):
            self._reported[station.name] = held
            logger.info("holding %d of %d partitions of %s", held, partitions, station.name)
