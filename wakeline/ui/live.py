"""A running installation, as the page's source."""

import asyncio
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.support import tasks
from wakeline.errors import SetupError
from wakeline.events import envelope
from wakeline.events.browsing import History
from wakeline.events.envelope import UnreadableRecord
from wakeline.events.log import LogSettings
from wakeline.events.reader import Reader, reading
from wakeline.events.reports import KindReport
from wakeline.events.session import Message, Session
from wakeline.replay import files
from wakeline.replay.records import problem_with
from wakeline.runtime.status import kinds
from wakeline.runtime.status.client import StatusClient
from wakeline.ui import activity, story
from wakeline.ui.activity import Activity
from wakeline.ui.catalogue import Catalogue
from wakeline.ui.listing import Listing
from wakeline.ui.polling import Poller

_FOLLOW_AGAIN_AFTER = 1
_PULSE = 0.4
_FIRST_ANSWER_WITHIN = 2
_FAR_BEHIND = 1000
"""Unread events. The count can stay a little above zero, after some have been erased."""
_DELETED_KEPT = 20_000
_HISTORIES_KEPT = 8
_HOUR = 60 * activity.MINUTES
_READING = "Reading the journal."


class Live:
    def __init__(self, settings: LogSettings, known_kinds: Sequence[KindReport]) -> None:
        self._client = StatusClient(settings)
        self._log = self._client.log
        self._poller = Poller(self._client)
        self._known_kinds = known_kinds
        self._catalogue = Catalogue()
        self._current_at: float | None = None
        """When the catalogue was last known to follow the log, by the monotonic clock."""
        self._is_loaded = asyncio.Event()
        self._activity = Activity()
        self._activity_note = _READING
        self._wants_activity = asyncio.Event()
        self._history = lru_cache(maxsize=_HISTORIES_KEPT)(
            partial(History, self._log, files.fit_or_gap)
        )

    async def run(self) -> None:
        self._poller.want()  # Whoever has started the server is about to open the page.
        await tasks.race(
            self._client.keep_connected(),
            self._poller.run(),
            self._log.in_each_session(self._follow_log, retry_after=_FOLLOW_AGAIN_AFTER),
            self._log.in_each_session(self._follow_journal, retry_after=_FOLLOW_AGAIN_AFTER),
        )

    async def overview(self) -> Json:
        overview = await self._poller.overview()
        age = None if self._current_at is None else time.monotonic() - self._current_at
        return overview.model_dump(mode="json", by_alias=True) | {"age": age}

    async def listing(self, *, needs_workers: bool) -> Listing:
        self._poller.want()
        if self._log.working and not self._is_loaded.is_set():
            await tasks.wait(self._is_loaded, _FIRST_ANSWER_WITHIN)
        if needs_workers:
            await self._poller.overview()
        known = kinds.merged([*self._poller.kinds, *self._known_kinds])
        return Listing(self._catalogue, known, self._poller.survey)

    def activity(self, kind: str) -> Json:
        self._wants_activity.set()
        minutes = self._activity.hour_until(time.time(), kind)
        return {"minutes": minutes, "note": self._activity_note}

    async def records(self, key: Key) -> list[Json]:
        if not self._log.working:
            raise SetupError("the timeline cannot be read while NATS is out of reach")
        history = self._history(key.namespace, key.name)
        try:
            await history.catch_up()
        except SetupError:
            self._history.cache_clear()  # Its place in the stream may mean nothing now.
            raise
        return story.records_on(key, history.records)

    async def _follow_log(self, session: Session) -> None:
        async with reading(session, session.subjects.all_events) as reader:
            catalogue = Catalogue(_DELETED_KEPT)
            async for message in reader.backlog():
                _note(catalogue, message)
            self._catalogue = catalogue
            self._is_loaded.set()
            await tasks.race(
                reader.pass_on(partial(_note, catalogue)), self._feel_pulse(session, reader)
            )

    async def _feel_pulse(self, session: Session, reader: Reader) -> None:
        """A quiet log and a stalled connection look the same, until NATS is asked something."""
        while True:
            asked_at = time.monotonic()
            await session.stream_info(session.stream)
            if reader.pending < _FAR_BEHIND:
                self._current_at = asked_at
            await asyncio.sleep(_PULSE)

    async def _follow_journal(self, session: Session) -> None:
        await self._wants_activity.wait()
        # An hour of records can be far more than the lists, which are what a visitor needs first.
        await self._is_loaded.wait()
        await tasks.wait(self._poller.has_listed, _FIRST_ANSWER_WITHIN)
        stream = session.subjects.journal_stream
        while await session.stream_info(stream) is None:
            self._activity_note = "There is no journal. Workers keep one unless --journal=false."
            await asyncio.sleep(_FOLLOW_AGAIN_AFTER)
        since = datetime.fromtimestamp(time.time() - _HOUR, UTC)
        async with reading(session, f"{stream}.>", since=since, stream=stream) as reader:
            self._activity = Activity()
            await tasks.race(reader.pass_on(self._note_reconcile), self._tend_activity(reader))

    def _note_reconcile(self, message: Message) -> None:
        if (record := _read(message)) and record["record"] == "reconcile":
            self._activity.note(record)

    async def _tend_activity(self, reader: Reader) -> None:
        self._activity_note = _READING
        while reader.pending:
            await asyncio.sleep(_PULSE)
        self._activity_note = ""
        while True:
            await asyncio.sleep(60)
            self._activity.forget_before(time.time() - _HOUR)


def _note(catalogue: Catalogue, message: Message) -> None:
    if (record := _read(message)) and record["record"] == "event":
        catalogue.note(record)


def _read(message: Message) -> Json | None:
    try:
        record = envelope.as_record(message.payload)
    except UnreadableRecord:
        return None
    return None if record is None or problem_with(record) else record
