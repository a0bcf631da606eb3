"""Asking the processes how they are, for as long as somebody has the page open."""

import asyncio
import math
import time
from functools import partial

from wakeline._internal.support import tasks
from wakeline.events.reports import KindReport
from wakeline.runtime.status import kinds
from wakeline.runtime.status.client import StatusClient
from wakeline.runtime.status.overview import Overview
from wakeline.ui import causes
from wakeline.ui.causes import Survey, Troubles

_EVERY = 0.5
_WANTED_FOR = 5
_HANDOVER = 3
_LONGEST_REST = 20
_REST_FACTOR = 5
"""A full list costs the workers CPU, so they get this many times as long to rest."""


class Poller:
    """A question can take seconds, as when a worker is missing. Requests get the last answer."""

    def __init__(self, client: StatusClient) -> None:
        self._client = client
        self._wanted_until = -math.inf
        self._is_wanted = asyncio.Event()
        self._is_current = asyncio.Event()
        self._has_more_stuck = asyncio.Event()
        self.has_listed = asyncio.Event()
        """Everything that is stuck has been told, once at least."""
        self._overview: Overview | None = None
        self._settled_at = -math.inf
        self._every_stuck: Troubles = {}
        self.survey = Survey(is_pending=True)
        self.kinds: list[KindReport] = []
        """As last heard. They stay while no process answers."""

    def want(self) -> None:
        self._wanted_until = time.monotonic() + _WANTED_FOR
        self._is_wanted.set()

    async def overview(self) -> Overview:
        self.want()
        await self._is_current.wait()
        assert self._overview is not None
        return self._overview

    async def run(self) -> None:
        await tasks.race(self._keep_asking(), self._keep_listing())

    async def _keep_asking(self) -> None:
        while True:
            await self._is_wanted.wait()
            self._take(await self._client.overview(with_kinds=True))
            await asyncio.sleep(_EVERY)
            if time.monotonic() > self._wanted_until:
                self._rest()

    def _rest(self) -> None:
        """The next visit may be days away, and must not be shown today's answers."""
        self._is_wanted.clear()
        self._is_current.clear()
        self._has_more_stuck.clear()
        self._every_stuck = {}
        self._settled_at = -math.inf
        self.survey = Survey(is_pending=True)

    def _take(self, overview: Overview) -> None:
        if not overview.may_be_handing_over:
            self._settled_at = overview.time if overview.workers else -math.inf
        elif overview.time < self._settled_at + _HANDOVER:
            return  # The last answer stands, until this has lasted.
        if sum(overview.stuck_counts.values()) > len(overview.stuck):
            self._has_more_stuck.set()
        else:
            self._has_more_stuck.clear()
            self._every_stuck = {}
            self.has_listed.set()
        self._overview = overview
        self.kinds = kinds.merged([*overview.kinds, *self.kinds])
        self._update_survey(overview)
        self._is_current.set()

    def _update_survey(self, overview: Overview) -> None:
        # A watcher knows which controllers there are. Without one, go by what was said before.
        declared = overview.kinds if overview.watchers else self.kinds
        self.survey = causes.survey(overview, declared, self._every_stuck)

    async def _keep_listing(self) -> None:
        while True:
            await self._has_more_stuck.wait()
            assert self._overview is not None
            started = time.monotonic()
            listed = await self._client.every_stuck({x.worker for x in self._overview.workers})
            took = time.monotonic() - started
            troubles = await tasks.in_thread(partial(causes.by_key, listed))
            if self._has_more_stuck.is_set():
                self._every_stuck = troubles
                self._update_survey(self._overview)
            self.has_listed.set()
            await asyncio.sleep(min(_REST_FACTOR * took, _LONGEST_REST))
