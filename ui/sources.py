"""Where the page's data comes from: a running installation, or an exported log."""

import asyncio
from contextlib import aclosing, suppress
from pathlib import Path

from wakeline._internal import tasks
from wakeline._internal.documents import Json
from wakeline._internal.identity import Key
from wakeline.events import envelope
from wakeline.events.browsing import browse
from wakeline.events.envelope import UnreadableRecord
from wakeline.events.log import LogSettings, Message, Session
from wakeline.events.reader import reading
from wakeline.replay import files
from wakeline.replay.records import problem_with
from wakeline.runtime.status.client import StatusClient
from wakeline.ui.catalogue import Catalogue

_FOLLOW_AGAIN_AFTER = 1


class Live:
    def __init__(self, settings: LogSettings) -> None:
        self._settings, self._status_client = settings, StatusClient(settings)
        self.catalogue = Catalogue()

    async def run(self) -> None:
        log = self._status_client.log
        await tasks.race(
            self._status_client.keep_connected(),
            log.in_each_session(self._follow, retry_after=_FOLLOW_AGAIN_AFTER),
        )

    async def overview(self) -> Json:
        return (await self._status_client.overview()).model_dump(mode="json", by_alias=True)

    async def records(self, key: Key) -> list[Json]:
        records = browse(self._settings, key.namespace, key.name, past=True, follow=False)
        async with aclosing(records):
            return [each async for each in records if problem_with(each) is None]

    async def _follow(self, session: Session) -> None:
        async with reading(session, session.subjects.all_events) as reader:
            catalogue = Catalogue()
            async for message in reader.backlog():
                _note(catalogue, message)
            self.catalogue = catalogue
            async for message in reader.follow():
                _note(catalogue, message)


def _note(catalogue: Catalogue, message: Message) -> None:
    with suppress(UnreadableRecord):
        if problem_with(event := envelope.unpack(message.payload) | {"record": "event"}) is None:
            catalogue.note(event)


class Exported:
    """The file is read again for each timeline, so that its size costs no memory."""

    def __init__(self, file: Path) -> None:
        self._file, self.catalogue = file, Catalogue()
        for _, record in files.read(file):
            if record["record"] == "event":
                self.catalogue.note(record)

    async def run(self) -> None:
        await asyncio.Future()

    async def overview(self) -> Json:
        return {"file": self._file.name}

    async def records(self, key: Key) -> list[Json]:
        def read() -> list[Json]:
            records = (record for _, record in files.read(self._file))
            return [each for each in records if each["record"] == "gap" or Key.of(each) == key]

        return await tasks.in_thread(read)
