"""One watcher's place in one cluster: it stands for the Lease, and follows its share meanwhile."""

import asyncio

from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.events.log import Log
from wakeline.kube.cluster import Cluster
from wakeline_watcher.election import Candidacy, Election
from wakeline_watcher.sharing import Sharing
from wakeline_watcher.watcher import WATCHES, Sources, Watcher


class Standing:
    def __init__(
        self,
        watcher: Watcher,
        home: Cluster,
        sources: Sources,
        candidacy: Candidacy,
        log: Log,
        health: Health,
    ) -> None:
        self._watcher, self._sources, self._health = watcher, sources, health
        self._share = watcher.new_share()
        self._election = Election(home, candidacy, health, log)
        self._sharing = Sharing(log, home.name, self._share, lambda: self._election.is_in_reach)
        self._has_stopped = asyncio.Event()

    async def run(self, stop: asyncio.Event) -> None:
        """The Lease is released only after the last checkpoint."""

        async def follow() -> None:
            following = self._watcher.follow(self._sources, self._share, stop)
            await tasks.race(following, self._sharing.take_part())
            self._has_stopped.set()

        await tasks.together(follow(), self._election.run(self._lead, self._has_stopped))

    async def _lead(self) -> None:
        self._share.is_decided = False
        self._health.expect(WATCHES)
        try:
            await tasks.race(self._sharing.lead(), self._watcher.lead(), self._has_stopped.wait())
        finally:
            self._health.forget(WATCHES)
