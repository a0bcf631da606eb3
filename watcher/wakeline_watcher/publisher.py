"""One kind's part of the log: its events and its checkpoint."""

import logging
import time
from collections.abc import Iterable
from dataclasses import asdict

from msgspec.structs import replace
from prometheus_client import Counter

from wakeline._internal.objects.identity import Key
from wakeline._internal.secrets.redaction import redacted
from wakeline._internal.support import tracing
from wakeline.events import envelope, gaps
from wakeline.events.envelope import Change, Checkpoint, Event, UnreadableRecord
from wakeline.events.log import Message, Session
from wakeline.events.reader import reading
from wakeline.events.writer import Writer
from wakeline.kube.clusters import Source
from wakeline_watcher.index import Index, abridged
from wakeline_watcher.subscriptions import Subscription
from wakeline_watcher.tombstones import Tombstones

logger = logging.getLogger("wakeline")

_PUBLISHED = Counter("wakeline_events_published", "Events put in the log.", ["kind", "type"])


class Publisher:
    """Good for one session. After any error, make a new one: `load` finds out what was stored."""

    def __init__(self, session: Session, source: Source, subscription: Subscription) -> None:
        self._session, self._source, self._kind = session, source.api.name, subscription.kind
        self._sensitive = subscription.sensitive
        self._checkpoint_subject = session.subjects.checkpoint(self._source, self._kind)
        self.writer = Writer(session)
        self.index = Index(subscription, source.cluster_of, self._source if source.members else "")
        self.checkpoint: Checkpoint | None = None
        self._published = {each: _PUBLISHED.labels(str(self._kind), each) for each in Change}
        self.tombstones = Tombstones(session, self.writer)
        self._ahead: dict[Key, set[tuple[str, bool]]] = {}

    async def load(self) -> None:
        checkpoint_sequence = await self._load_checkpoint()
        subjects = self._session.subjects.of_kind(
            None if self.index.shard else self._source, self._kind
        )
        async with reading(self._session, subjects) as reader:
            async for message in reader.backlog():
                self.writer.sequences[message.subject] = message.sequence
                if event := self._read(message):
                    self._note(message.subject, event, message.payload)
                    if not (event.gone or event.is_in(self._kind.api_version)):
                        self.checkpoint = None  # The relist brings it in today's version.
        if self.checkpoint and self.checkpoint.version:
            async with reading(self._session, subjects, after=checkpoint_sequence) as reader:
                async for message in reader.backlog():
                    if (event := self._read(message)) and event.shard == self.index.shard:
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
        subject = self._session.subjects.of(event.key)
        await self.writer.append(subject, payload, from_reserve=frees_room)
        # If this was an old state, the newer ones must follow it, logged before or not.
        self._ahead.pop(event.key, None)
        self._note(subject, event, payload)
        self._published[event.type].inc()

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
        return event if hidden is event.object else replace(event, object=hidden, partial=True)

    def _note(self, subject: str, event: Event, payload: bytes) -> None:
        self.index.note(event, payload)
        is_ours = event.shard == self.index.shard
        self.tombstones.note(subject, event.time if event.gone and is_ours else None)
