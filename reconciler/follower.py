"""Keeping one share in step with its rows and its part of the log."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from wakeline import tasks
from wakeline.controller import Controller
from wakeline.events import envelope
from wakeline.events.connection import LogUnavailable
from wakeline.events.envelope import Change, Event, UnreadableRecord
from wakeline.events.log import Log, Message, Session
from wakeline.events.reader import Reader, reading
from wakeline.events.subjects import is_wake, partition_of
from wakeline.identity import Key
from wakeline.kube.clusters import Clusters
from wakeline.reconciler import loops, strays
from wakeline.reconciler.engine import Engine, Logged, Runner
from wakeline.reconciler.share import Share, task_keys
from wakeline.sensitive import Declarations
from wakeline.store.rows import Rows
from wakeline.store.types import Row, StoreUnavailable

logger = logging.getLogger("wakeline")

_RETRY_AFTER = 0.25


@dataclass(frozen=True)
class Wiring:
    controller: Controller[Any]
    engine: Engine
    runner: Runner
    clusters: Clusters
    log: Log
    rows: Rows
    namespace: str
    """The only one that is served, if any."""
    sensitive: Declarations
    sensitive_loaded: asyncio.Event


class Follower:
    def __init__(self, share: Share, wiring: Wiring) -> None:
        self.share, self._wired = share, wiring
        self._reader: Reader | None = None
        self._rows_loaded = False
        self.problem: str | None = "loading"
        self.rows_in_doubt = asyncio.Event()

    @property
    def lag(self) -> int:
        return self._reader.pending if self._reader else 0

    async def run(self) -> None:
        await self._wired.sensitive_loaded.wait()
        self.share.rows = await self._stored_rows()
        self._rows_loaded = True
        self.update_tasks()
        await tasks.race(self._follow_sessions(), self._mend_rows())

    async def _follow_sessions(self) -> None:
        while True:
            session = await self._wired.log.session()
            try:
                await session.run(self._follow(session))
            except LogUnavailable as error:
                self.problem = str(error)
                logger.debug("partition %d starts over: %s", self.share.lease.partition, error)
                await asyncio.sleep(_RETRY_AFTER)

    async def _stored_rows(self) -> dict[str, Row]:
        lease = self.share.lease
        while True:
            with suppress(StoreUnavailable):
                rows = await self._wired.rows.load(lease.controller, lease.partition)
                return {row.uid: row for row in rows}
            await asyncio.sleep(_RETRY_AFTER)

    async def _mend_rows(self) -> None:
        """A store can come back with our lease, and without our last writes. Ours are newer."""

        async def save_again(row: Row) -> None:
            newest = self.share.rows.get(row.uid) or Row(row.key, row.uid)
            await self._wired.runner.save(self.share, newest)

        while True:
            await self.rows_in_doubt.wait()
            self.rows_in_doubt.clear()
            stored, ours = await self._stored_rows(), self.share.rows
            wrong = [
                row for uid, row in (stored | ours).items() if stored.get(uid) != ours.get(uid)
            ]
            await asyncio.gather(*map(save_again, wrong))

    def update_tasks(self) -> None:
        """A periodic task runs in the partition of its key."""
        wired, partitions, own = self._wired, self._wired.log.partitions, self.share.lease.partition
        if self._rows_loaded and partitions:
            keys = task_keys(wired.clusters.present, wired.controller.tasks)
            wired.engine.set_tasks(
                self.share, (k for k in keys if partition_of(k, partitions) == own)
            )

    async def _follow(self, session: Session) -> None:
        partition, kind = self.share.lease.partition, self._wired.controller.kind
        async with reading(session, session.subjects.in_partition(partition, kind)) as reader:
            await self._load(reader, again=self._reader is not None)
            self._reader = reader
            self.problem = None
            wired = self._wired
            tending = strays.look_after(
                self.share, wired.controller, wired.engine, wired.clusters, wired.namespace
            )
            await tasks.race(self._pass_on(reader), tending)

    async def _load(self, reader: Reader, *, again: bool) -> None:
        newest = (await reader.newest_per_subject()).values()
        self.share.foreign.clear()
        events = (x for each in newest if not is_wake(each.subject) for x in self._read(each))
        self._wired.engine.load(self.share, events)
        if again:  # Some may have come while we were away. A first load reconciles every key.
            for message in (each for each in newest if is_wake(each.subject)):
                self._wake(message)

    async def _pass_on(self, reader: Reader) -> None:
        async for message in reader.follow():
            if is_wake(message.subject):
                self._wake(message)
            else:
                for logged in self._read(message):
                    self._warn_if_stranded(logged[1])
                    self._wired.engine.observe(self.share, *logged)

    def _warn_if_stranded(self, event: Event) -> None:
        """As when its finalizer is taken off by hand, or its workspace is deleted."""
        if event.type is Change.DELETE and (row := self.share.rows.get(event.uid)) and row.error:
            entry, finalizers = (
                self.share.entries.get(event.key),
                event.object["metadata"].get("finalizers", ()),
            )
            # While a reconcile runs, it is most likely that very one which let the object go.
            if entry and entry.arrived is None and self._wired.controller.finalizer in finalizers:
                logger.warning(
                    "%s %s went while failing, and may have left something: %s",
                    event.key.kind,
                    event.key,
                    row.error,
                )

    def _wake(self, message: Message) -> None:
        with suppress(UnreadableRecord, KeyError):
            fields = envelope.unpack(message.payload)
            entry = self.share.entries[Key.of(fields)]
            if self._wired.controller.owns:
                self._wired.engine.wake(entry, loops.CHILD)

    def _read(self, message: Message) -> Iterator[Logged]:
        try:
            event = Event.unpack(message.payload)
        except UnreadableRecord as error:
            logger.warning("skipped message %d on %s: %s", message.sequence, message.subject, error)
        else:
            clusters = self._wired.clusters
            # A workspace's events can come before we hear of its binding.
            if not (event.shard if clusters.is_kcp else event.key.cluster in clusters.present):
                return
            if event.key.is_within(self._wired.namespace):
                yield message.sequence, event, message.payload
            elif event.gone:
                self.share.foreign.discard(event.key)
            else:
                self.share.foreign.add(event.key)
