"""Reading one partition's part of the log, and passing each message on to `Sources`."""

import logging

from wakeline._internal.objects.identity import Key
from wakeline._internal.support import tasks
from wakeline.events.connection import LogUnavailable
from wakeline.events.envelope import Change, PackedEvent, UnreadableRecord
from wakeline.events.log import Log, Message, Session
from wakeline.events.reader import Reader, reading
from wakeline.events.subjects import partition_of
from wakeline.kube.clusters import Clusters
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources import strays, undone_writes
from wakeline_reconciler.sources.sources import Sources

logger = logging.getLogger("wakeline")

LOADING = "loading"


class PartitionReader:
    def __init__(
        self, partition: Partition, sources: Sources, log: Log, clusters: Clusters, namespace: str
    ) -> None:
        """`namespace` is the only one that is served, if any."""
        self._partition = partition
        self._sources = sources
        self._log = log
        self._clusters = clusters
        self._namespace = namespace
        self._reader: Reader | None = None
        self._has_begun = False
        self.problem: str | None = LOADING
        self.foreign: set[Key] = set()
        """Objects outside the one namespace that this worker serves."""

    @property
    def lag(self) -> int:
        return self._reader.pending if self._reader else 0

    async def run(self) -> None:
        """The partition must have its rows."""
        self._has_begun = True
        self.update_tasks()
        await self._log.in_each_session(self._follow, failed=self._note_failure)

    def update_tasks(self) -> None:
        """A periodic task runs in the partition of its key."""
        count, own = self._log.partitions, self._partition.lease.partition
        if self._has_begun and count:
            keys = self._sources.task_keys(self._clusters.present)
            ours = (key for key in keys if partition_of(key, count) == own)
            self._sources.own_kind.set_tasks(self._partition, ours)

    def _note_failure(self, error: LogUnavailable) -> None:
        self.problem = str(error)
        logger.debug("partition %d starts over: %s", self._partition.lease.partition, error)

    async def _follow(self, session: Session) -> None:
        number, kind = self._partition.lease.partition, self._sources.controller.kind
        async with reading(session, session.subjects.in_partition(number, kind)) as reader:
            await self._load(reader)
            self._reader = reader
            self.problem = None
            await tasks.race(
                reader.pass_on(self._take),
                strays.look_after(self._partition, self._sources, self._clusters, self._namespace),
                undone_writes.look_for(self._partition, self._sources, self._clusters),
            )

    async def _load(self, reader: Reader) -> None:
        newest = (await reader.newest_per_subject()).values()
        self.foreign.clear()
        events = (
            (message.sequence, event)
            for message in newest
            if (event := self._event_to_serve(message))
        )
        self._sources.own_kind.load(self._partition, events)

    def _take(self, message: Message) -> None:
        if event := self._event_to_serve(message):
            if event.gone:
                self._warn_if_stranded(event)
            self._sources.own_kind.observe(self._partition, message.sequence, event)

    def _event_to_serve(self, message: Message) -> PackedEvent | None:
        try:
            event = PackedEvent.of(message.payload)
        except UnreadableRecord as error:
            logger.warning("skipped message %d on %s: %s", message.sequence, message.subject, error)
            return None
        # A workspace's events can come before we hear of its binding.
        clusters = self._clusters
        if not (event.shard if clusters.is_kcp else event.key.cluster in clusters.present):
            return None
        if event.key.is_within(self._namespace):
            return event
        if event.gone:
            self.foreign.discard(event.key)
        else:
            self.foreign.add(event.key)
        return None

    def _warn_if_stranded(self, event: PackedEvent) -> None:
        """As when its finalizer is taken off by hand, or its workspace is deleted."""
        row = self._partition.rows.get(event.uid)
        cached = self._sources.cache.by_key.get(event.key)
        # While a reconcile runs, it is most likely that very one which let the object go.
        is_idle = cached is not None and cached.held is None
        if not (event.type is Change.DELETE and row and row.error and is_idle):
            return
        finalizers = event.unpack().object["metadata"].get("finalizers", ())
        if self._sources.controller.finalizer in finalizers:
            logger.warning(
                "%s %s was deleted while failing, and may have left something behind: %s",
                event.key.kind,
                event.key,
                row.error,
            )
