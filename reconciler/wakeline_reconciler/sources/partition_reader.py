"""Reading one partition's part of the log: its objects go to `Sources`, their children to views."""

import logging
from collections.abc import Iterable

from wakeline._internal.objects.buckets import bucket_of
from wakeline._internal.objects.identity import Key
from wakeline._internal.support import tasks
from wakeline.events.connection import LogUnavailable
from wakeline.events.envelope import Change, Event, PackedEvent, UnreadableRecord
from wakeline.events.log import Log
from wakeline.events.reader import Reader, reading
from wakeline.events.session import Message, Session
from wakeline.events.subjects import is_of_a_child
from wakeline.kube.clusters import Clusters
from wakeline_reconciler.sharding.partition import Partition
from wakeline_reconciler.sources import strays, undone_writes
from wakeline_reconciler.sources.kind_view import KindView
from wakeline_reconciler.sources.sources import Sources

logger = logging.getLogger("wakeline")

LOADING = "loading"


class PartitionReader:
    def __init__(
        self,
        partition: Partition,
        sources: Sources,
        views: Iterable[KindView],
        log: Log,
        clusters: Clusters,
        namespace: str,
    ) -> None:
        """`namespace` is the only one that is served, if any."""
        self._partition = partition
        self._sources = sources
        self._children = {
            (x.related.kind.group, x.related.kind.name): x for x in views if not x.is_whole
        }
        self._log = log
        self._clusters = clusters
        self._namespace = namespace
        self._reader: Reader | None = None
        self._has_begun = False
        self._has_read = False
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
        if self._has_begun:
            keys = self._sources.task_keys(self._clusters.present)
            ours = (key for key in keys if bucket_of(key) in self._partition.lease.buckets)
            self._sources.own_kind.set_tasks(self._partition, ours)

    def _note_failure(self, error: LogUnavailable) -> None:
        self.problem = str(error)
        logger.debug("the reader of %s starts over: %s", self._partition.lease.buckets, error)

    async def _follow(self, session: Session) -> None:
        subjects = session.subjects.in_buckets(
            self._partition.lease.buckets,
            self._sources.controller.kind,
            with_children=bool(self._children),
        )
        async with reading(session, subjects) as reader:
            await self._load(reader)
            self._reader = reader
            self.problem = None
            self._feed_views(reader)
            try:
                await tasks.race(
                    reader.pass_on(self._take),
                    strays.look_after(
                        self._partition, self._sources, self._clusters, self._namespace
                    ),
                    undone_writes.look_for(self._partition, self._sources, self._clusters),
                )
            finally:
                self._feed_views(None)

    def _feed_views(self, reader: Reader | None) -> None:
        for view in self._children.values():
            view.until_at_the_end = reader.until_at_the_end if reader else None

    async def _load(self, reader: Reader) -> None:
        is_again = self._reader is not None
        for view in self._children.values() if self._has_read else ():
            view.start_over()
        self._has_read = True
        newest: dict[str, Message] = {}  # The server may send more than one of a subject.
        async for message in reader.backlog():
            if self._children and is_of_a_child(message.subject):
                self._take_child(message, wakes=False)
            else:
                newest[message.subject] = message
        self.foreign.clear()
        events = (
            (message.sequence, event)
            for message in newest.values()
            if (event := self._event_to_serve(message))
        )
        self._sources.own_kind.load(self._partition, events)
        if is_again and self._children:
            self._sources.wakeups.children_reloaded(self._partition)

    def _take(self, message: Message) -> None:
        if self._children and is_of_a_child(message.subject):
            self._take_child(message, wakes=True)
        elif event := self._event_to_serve(message):
            if event.gone:
                self._warn_if_stranded(event)
            self._sources.own_kind.observe(self._partition, message.sequence, event)

    def _take_child(self, message: Message, *, wakes: bool) -> None:
        try:
            event = Event.unpack(message.payload)
        except UnreadableRecord:
            return
        # Another controller of our kind may own other kinds.
        view = self._children.get((event.key.group, event.key.kind))
        if view and (taken := view.take(event, message.payload)) and wakes:
            view.related.observe(*taken)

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
