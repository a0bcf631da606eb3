"""One kind's part of the log: its events and its checkpoint."""

import logging
import time
from collections.abc import Iterable
from dataclasses import asdict
from typing import NamedTuple

from msgspec.structs import replace
from prometheus_client import Counter

from wakeline._internal.objects.identity import Key
from wakeline._internal.secrets.redaction import redacted
from wakeline._internal.support import tracing
from wakeline.events import envelope, gaps
from wakeline.events.envelope import Change, Checkpoint, Event, UnreadableRecord
from wakeline.events.reader import reading
from wakeline.events.session import Message, Session
from wakeline.events.writer import Writer
from wakeline.kube.clusters import Source
from wakeline_watcher.index import Index, abridged
from wakeline_watcher.routing import Delivery, Routing
from wakeline_watcher.subscriptions import Subscription
from wakeline_watcher.tombstones import Tombstones

logger = logging.getLogger("wakeline")

_PUBLISHED = Counter("wakeline_events_published", "Events put in the log.", ["kind", "type"])


class _Newest(NamedTuple):
    """An object's newest event, while the log is being loaded."""

    subject: str
    version: str
    time: float
    homes: tuple[str, ...]
    is_ours: bool
    """Of our shard."""


class Publisher:
    """Good for one session. After any error, make a new one: `load` finds out what was stored."""

    def __init__(self, session: Session, source: Source, subscription: Subscription) -> None:
        self._session, self._source, self._kind = session, source.api.name, subscription.kind
        self._sensitive, self._has_owners = subscription.sensitive, bool(subscription.owners)
        self._checkpoint_subject = session.subjects.checkpoint(self._source, self._kind)
        self.writer = Writer(session)
        self.index = Index(subscription, source.cluster_of, self._source if source.members else "")
        self._routing = Routing(session.subjects, subscription)
        self.checkpoint: Checkpoint | None = None
        changes: list[Change] = [each for each in Change if each is not Change.MOVE]
        self._published = {each: _PUBLISHED.labels(str(self._kind), each) for each in changes}
        self.tombstones = Tombstones(session, self.writer)
        self._ahead: dict[Key, set[tuple[str, bool]]] = {}

    async def load(self) -> None:
        checkpoint_sequence = await self._load_checkpoint()
        subjects = self._session.subjects.of_kind(
            None if self.index.shard else self._source, self._kind
        )
        await self._load_events(subjects)
        if self.checkpoint and self.checkpoint.version:
            async with reading(self._session, subjects, after=checkpoint_sequence) as reader:
                async for message in reader.backlog():
                    event = self._read(message)
                    if event and event.shard == self.index.shard and not event.is_copy:
                        self._ahead.setdefault(event.key, set()).add((event.version, event.gone))

    def has_logged(self, key: Key, version: str, *, gone: bool) -> bool:
        """Whether an earlier watcher published this after its last checkpoint."""
        return (version, gone) in self._ahead.get(key, ())

    async def publish(self, events: Iterable[Event]) -> None:
        for event in map(self._redacted, events):
            with tracing.span(f"watch {self._kind}") as span:
                if span.traceparent:
                    span.annotate({"type": event.type.value, **event.key._asdict()})
                    event = replace(event, trace=span.traceparent)
                await self._append(event)

    async def _append(self, event: Event) -> None:
        payload = event.pack()
        # The log must hold an object twice for a moment, and others beside it.
        if len(payload) > min(self._session.max_payload, self._session.room.limit / 4):
            event = abridged(event)
            payload = event.pack()
        frees_room = self.index.frees_room(event, len(payload))
        first, *copies = self._routing.deliveries(event)
        # A retry must not put an earlier event behind this one, on another subject.
        for earlier in self._routing.live_at(event.key):
            if earlier != first.subject:
                await self.writer.settle(earlier)
        await self.writer.append(first.subject, payload, from_reserve=frees_room)
        # If this was an old state, the newer ones must follow it, logged before or not.
        self._ahead.pop(event.key, None)
        self.index.note(event, payload)
        self._note(first)
        if copies or (event.gone and self._has_owners):  # Its successor may go elsewhere.
            await self.writer.settle(first.subject)
            await self._deliver(copies)
        if event.gone:
            self._bury(event.key, event.time)
        self._published[event.type].inc()

    async def _deliver(self, deliveries: Iterable[Delivery]) -> None:
        """From the reserve, since the event that they belong to is in the log already."""
        for each in deliveries:
            await self.writer.append(each.subject, each.event.pack(), from_reserve=True)
            if not each.event.is_copy:
                await self.writer.settle(each.subject)
            self._note(each)

    async def save(self, checkpoint: Checkpoint) -> None:
        """Only behind the acknowledgement of every event so far."""
        await self.writer.flush()
        payload = envelope.pack(asdict(checkpoint))
        await self.writer.append(self._checkpoint_subject, payload, from_reserve=True)
        await self.writer.settle(self._checkpoint_subject)
        self.checkpoint = checkpoint
        if checkpoint.gap:
            self._ahead.clear()

    async def mark_gap(self, why: str) -> None:
        """For people. The checkpoint's own marker soon makes way for newer checkpoints."""
        subject = self._session.subjects.gap(self._source, self._kind)
        if newest := await self._session.newest(subject):
            self.writer.sequences[subject] = newest.sequence
        what = f"changes of {self._kind} may be missing before here: {why}"
        of_kind = gaps.Objects(group=self._kind.group, kind=self._kind.name)
        payload = envelope.pack(gaps.gap(time.time(), what, [of_kind]))
        await self.writer.append(subject, payload, from_reserve=True)

    async def _load_events(self, subjects: str) -> None:
        newest: dict[Key, _Newest] = {}
        versions: dict[Key, dict[str, str]] = {}
        """By subject, of those that have the object."""
        notices: dict[Key, float] = {}
        async with reading(self._session, subjects) as reader:
            async for message in reader.backlog():
                subject = message.subject
                self.writer.sequences[subject] = message.sequence
                if (event := self._read(message)) is None:
                    continue
                key, is_ours = event.key.interned(), event.shard == self.index.shard
                self._routing.note(subject, event)
                if event.gone:
                    versions.get(key, {}).pop(subject, None)
                else:
                    versions.setdefault(key, {})[subject] = event.version
                if not event.is_copy:
                    self.index.note(event, message.payload)
                    homes = self._routing.homes(event)
                    newest[key] = _Newest(subject, event.version, event.time, homes, is_ours)
                    if not (event.gone or event.is_in(self._kind.api_version)):
                        self.checkpoint = None  # The relist brings it in today's version.
                elif event.gone and is_ours:
                    notices[key] = event.time
        for key, each in newest.items():
            held = versions.get(key, {})
            if each.is_ours and held != dict.fromkeys(each.homes, each.version):
                await self._repair(each.subject, {x for x in held if held[x] == each.version})
        gone = notices | {key: x.time for key, x in newest.items() if x.is_ours and not x.homes}
        for key in sorted(gone, key=gone.__getitem__):
            self._bury(key, gone[key])

    async def _repair(self, subject: str, up_to_date: set[str]) -> None:
        """After a crash between an event and its copies, a migration, or a change of `owns`."""
        message = await self._session.newest(subject)
        if message and (event := self._read(message)):
            await self._deliver(list(self._routing.repairs(subject, event, up_to_date)))

    async def _load_checkpoint(self) -> int:
        if (message := await self._session.newest(self._checkpoint_subject)) is None:
            return 0
        self.writer.sequences[message.subject] = message.sequence
        try:
            self.checkpoint = Checkpoint(**envelope.unpack(message.payload))
        except (UnreadableRecord, TypeError) as error:
            logger.warning("ignoring the checkpoint of %s: %s", self._kind, error)
        return message.sequence

    def _read(self, message: Message) -> Event | None:
        try:
            return Event.unpack(message.payload)
        except UnreadableRecord as error:
            logger.warning("message %d on %s: %s", message.sequence, message.subject, error)
            self.checkpoint = None  # The relist puts the object's state on top of it.
            return None

    def _redacted(self, event: Event) -> Event:
        hidden = redacted(event.object, self._sensitive, *event.key)
        if hidden is event.object:
            return event
        # The keys of `managedFields` can hold values.
        return replace(event, object=hidden, partial=True, applied=None)

    def _note(self, delivery: Delivery) -> None:
        self._routing.note(*delivery)
        self.tombstones.note(delivery.subject, None)

    def _bury(self, key: Key, deleted: float) -> None:
        """Its history under earlier owners goes together with the rest."""
        for subject in sorted(self._routing.ended(key)):
            self.tombstones.note(subject, deleted)
