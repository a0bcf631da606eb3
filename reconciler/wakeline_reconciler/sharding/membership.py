"""A worker's place among the others: it heartbeats, takes its partitions, and hands over.

Leases end with the worker's row, by the database's clock. The worker stops a margin earlier by
its own, counted from before the heartbeat was sent, so it needs no answer to know when to stop.
`witnesses.py` ends the leases of a worker that has died sooner than that.
"""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from wakeline._internal.objects import buckets
from wakeline._internal.support import tasks
from wakeline._internal.support.backoff import RECONNECT
from wakeline._internal.support.health import Health
from wakeline.events.log import Log
from wakeline_reconciler.sharding.balance import Moves, is_outreached, plan
from wakeline_reconciler.sharding.witnesses import Witnesses
from wakeline_store.database import Database
from wakeline_store.leases import Leases, Roster, Standing
from wakeline_store.types import EarlierWorkers, Lease, StoreUnavailable

logger = logging.getLogger("wakeline")

_MARGIN = 0.15
"""Of a lease's duration."""
_TICK = 0.3
_HURRIED_TICK = 0.05
_PART = "store"
_OUTREACHED_FOR = 8
"""Workers notice at different times that a cluster has gone or come back. That is no reason."""


class Holder(Protocol):
    """One controller on this worker."""

    name: str

    @property
    def leases(self) -> set[Lease]: ...

    @property
    def clusters_in_reach(self) -> frozenset[str]: ...

    def review(self) -> bool:
        """Whether it can work."""
        ...

    def hold(self, lease: Lease, is_valid: Callable[[], bool]) -> None: ...

    def shed(self, surplus: int) -> list[Lease]:
        """Stop work on so many buckets, and return those of their leases that are idle already."""
        ...

    async def drop(self, leases: set[Lease]) -> None: ...

    def doubt_rows(self) -> None:
        """The store may have gone back to an older copy."""


class _Term:
    """One unbroken membership. Once it has lapsed, a late heartbeat cannot revive it."""

    def __init__(self, name: str, duration: float, witnesses: Witnesses) -> None:
        self.id = f"{name}-{secrets.token_hex(3)}"
        self._lasts, self._witnesses = duration * (1 - _MARGIN), witnesses
        self.valid_until = time.monotonic() + self._lasts

    @staticmethod
    def name_in(id: str) -> str:
        return id.rpartition("-")[0]

    def has_lapsed(self) -> bool:
        return time.monotonic() >= self.valid_until

    def is_valid(self) -> bool:
        """Whether no other worker can have its leases."""
        return not self.has_lapsed() and self._witnesses.allow_effects()

    def renew(self, asked_at: float) -> None:
        if not self.has_lapsed():
            self.valid_until = asked_at + self._lasts

    async def until_lapsed(self) -> None:
        while not self.has_lapsed():
            await asyncio.sleep(self.valid_until - time.monotonic())
        logger.warning(
            "our leases have run out: no heartbeat reached the store in time. If this worker is "
            "short of CPU, give it more, or raise --lease-duration"
        )


class Membership:
    def __init__(
        self,
        name: str,
        database: Database,
        log: Log,
        holders: Sequence[Holder],
        health: Health,
        on_death: Callable[[str, list[Lease]], None],
        lease_duration: float,
    ) -> None:
        self._name, self._database = name, database
        self._leases = Leases(database, log.settings.installation)
        self._holders, self._health = holders, health
        self._on_death, self._duration = on_death, lease_duration
        self._hurry = asyncio.Event()
        self._witnesses = Witnesses(database, self._leases, log, self._hurry.set)
        self.peers: list[str] = []
        """The names of the workers that were alive at the last heartbeat."""
        self._forgotten_leases_end = -math.inf
        self._interruptions = 0
        self._reported: dict[str, float] = {}
        self._outreached_since: dict[str, float] = {}
        health.expect(_PART)

    async def run(self, stop: asyncio.Event) -> None:
        """Once `stop` is set, hand over each partition as it falls idle, and return."""

        async def hurry_on_stop() -> None:
            await stop.wait()
            self._hurry.set()
            await asyncio.Future()

        # The witnesses outlast the last term, or a peer could take an orderly exit for a death.
        witnessing = asyncio.create_task(self._witnesses.run())
        try:
            await tasks.race(self._serve_terms(stop), hurry_on_stop(), asyncio.shield(witnessing))
        finally:
            await tasks.cancel(witnessing)

    async def _serve_terms(self, stop: asyncio.Event) -> None:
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
                await self._leases.join(self._new_term().id, ttl=0)

    def _new_term(self) -> _Term:
        return _Term(self._name, self._duration, self._witnesses)

    async def _join(self) -> _Term:
        failures = 0
        while True:
            try:
                await self._database.migrate()
                term = self._new_term()
                await self._leases.join(term.id, self._duration)
                return term
            except EarlierWorkers as error:
                # It is ready meanwhile, or a rolling update would never stop them.
                self._health.tolerate(_PART, str(error))
                await asyncio.sleep(_TICK)
            except StoreUnavailable as error:
                failures += 1
                self._health.fail(_PART, str(error))
                await asyncio.sleep(min(RECONNECT.delay(failures), 1))

    async def _leave(self, term: _Term) -> None:
        term.valid_until = 0
        await asyncio.gather(*(holder.drop(holder.leases) for holder in self._holders))
        with suppress(StoreUnavailable, TimeoutError):
            async with asyncio.timeout(1):
                await self._leases.leave(term.id)

    async def _serve(self, term: _Term, stop: asyncio.Event) -> None:
        # Time for the others to notice, if this store is new and they hold leases from the old.
        may_claim_at = time.monotonic() + _TICK
        while self._held() or not stop.is_set():
            self._hurry.clear()
            may_claim = time.monotonic() >= may_claim_at
            try:
                if (roster := await self._heartbeat(term, stop)) is None:
                    self._note_forgotten(term)
                    return
                held = self._held()
                for holder in self._holders if may_claim else ():
                    await self._rebalance(holder, term, roster)
                self._health.ok(_PART)
                if roster.expired or (stop.is_set() and self._held() < held):
                    await self._witnesses.hurry_peers(roster)
                if await self._witnesses.expire_the_dead(roster):
                    continue
            except StoreUnavailable as error:
                self._health.fail(_PART, str(error))
            await tasks.wait(self._hurry, _HURRIED_TICK if stop.is_set() else _TICK)

    async def _heartbeat(self, term: _Term, stop: asyncio.Event) -> Roster | None:
        standing = Standing() if stop.is_set() else self._standing()
        witness, asked_at = self._witnesses.promise(), time.monotonic()
        roster = await self._leases.heartbeat(
            term.id, replace(standing, witness=witness), self._duration
        )
        if roster is None:
            return None
        term.renew(asked_at)
        # No row was saved while effects had to wait.
        had_to_wait = witness is None and self._witnesses.note_withdrawal()
        if had_to_wait or self._interruptions != self._database.interruptions:
            self._interruptions = self._database.interruptions
            for holder in self._holders:
                holder.doubt_rows()
        self.peers = sorted({_Term.name_in(id) for id in roster.workers})
        for worker in roster.expired:
            logger.info("the worker %s has stopped its heartbeat", worker)
            self._on_death(worker, [each for each in roster.ended if each.holder == worker])
        return roster

    def _note_forgotten(self, term: _Term) -> None:
        logger.warning("the store has forgotten this worker, which joins again")
        if not term.has_lapsed():  # The store may have been emptied or restored.
            self._forgotten_leases_end = time.monotonic() + self._duration

    def _held(self) -> int:
        return sum(len(holder.leases) for holder in self._holders)

    def _standing(self) -> Standing:
        now, controllers = time.monotonic(), {}
        for holder in self._holders:
            since = self._outreached_since.get(holder.name, math.inf)
            controllers[holder.name] = holder.review() and now - since < _OUTREACHED_FOR
        clusters = {holder.name: sorted(holder.clusters_in_reach) for holder in self._holders}
        return Standing(controllers, clusters, was_forgotten=now < self._forgotten_leases_end)

    def _compare_reach(self, holder: Holder, roster: Roster) -> None:
        """A partition has keys of every cluster, so it belongs with those who reach the most."""
        others = (
            set(each.clusters[holder.name])
            for each in roster.workers.values()
            if each.controllers.get(holder.name)
        )
        if is_outreached(holder.clusters_in_reach, others):
            self._outreached_since.setdefault(holder.name, time.monotonic())
        else:
            self._outreached_since.pop(holder.name, None)

    async def _rebalance(self, holder: Holder, term: _Term, roster: Roster) -> None:
        leases = [lease for lease in roster.leases if lease.controller == holder.name]
        ours = {lease for lease in leases if lease.holder == term.id}
        await holder.drop(holder.leases - ours)
        # The answer to a claim or a release can be lost. The roster has the truth.
        for lease in ours - holder.leases:
            holder.hold(lease, term.is_valid)
        self._compare_reach(holder, roster)
        able = {
            id: each.controllers[holder.name]
            for id, each in roster.workers.items()
            if holder.name in each.controllers
        }
        moves = plan(term.id, able, {lease.buckets: lease.holder for lease in leases})
        if any(each.was_forgotten for each in roster.workers.values()):
            # Nobody claims, so only a worker that is leaving or cannot work has cause to shed.
            moves = Moves([], 0 if able.get(term.id) else moves.surplus)
        if idle := holder.shed(moves.surplus):
            await holder.drop(set(idle))
            await self._leases.release(idle)
        if moves.claim:
            for lease in await self._leases.claim(term.id, holder.name, moves.claim):
                holder.hold(lease, term.is_valid)
        held = sum(len(lease.buckets) for lease in holder.leases) / buckets.PER_PARTITION
        if self._reported.get(holder.name, 0) != held:
            self._reported[holder.name] = held
            logger.info("holding %g of %d partitions of %s", held, buckets.PARTITIONS, holder.name)
