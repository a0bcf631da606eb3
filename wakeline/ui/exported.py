"""An exported log, as the page's source."""

import asyncio
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import Key
from wakeline._internal.support import tasks
from wakeline.events.reports import KindReport
from wakeline.replay import files
from wakeline.ui import story
from wakeline.ui.activity import Activity
from wakeline.ui.catalogue import Catalogue
from wakeline.ui.causes import Survey, by_key
from wakeline.ui.listing import Listing
from wakeline.ui.recorded_troubles import RecordedTroubles

_OBJECTS_KEPT = 4


class Exported:
    """The file is read again for each object that is chosen, so that its size costs no memory."""

    def __init__(self, file: Path, kinds: Sequence[KindReport]) -> None:
        self._file = file
        self._records_on = lru_cache(maxsize=_OBJECTS_KEPT)(self._read_records_on)
        self._activity = Activity()
        self._first: float | None = None
        self._last: float | None = None
        catalogue, troubles = Catalogue(), RecordedTroubles()
        for _, record in files.read(file):
            if record["record"] == "event":
                catalogue.note(record)
            elif record["record"] == "reconcile":
                self._activity.note(record)
                troubles.note(record)
            if not record.get("leftOut"):  # Such a gap has the time of the export.
                self._first = min(self._first or record["time"], record["time"])
                self._last = max(self._last or record["time"], record["time"])
        survey = Survey(by_key(troubles.stuck(catalogue)), has_answers=True)
        self._listing = Listing(catalogue, kinds, survey)

    async def run(self) -> None:
        await asyncio.Future()

    async def overview(self) -> Json:
        return {"file": self._file.name, "first": self._first, "last": self._last}

    async def listing(self, *, needs_workers: bool) -> Listing:
        return self._listing

    def activity(self, kind: str) -> Json:
        return {"minutes": self._activity.hour_until(self._last or 0, kind), "note": ""}

    async def records(self, key: Key) -> list[Json]:
        return await tasks.in_thread(partial(self._records_on, key))

    def _read_records_on(self, key: Key) -> list[Json]:
        return story.records_on(key, (record for _, record in files.read(self._file)))
