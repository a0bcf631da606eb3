"""Whether one controller can work in each cluster, and if not, why."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from wakeline._internal.objects.identity import about
from wakeline._internal.support import tasks
from wakeline._internal.support.backoff import RECONNECT
from wakeline._internal.support.health import Health
from wakeline.controller import Controller
from wakeline.errors import ApiError
from wakeline.events.connection import LogUnavailable
from wakeline.events.log import Log
from wakeline.kube import readiness
from wakeline.kube.cluster import Cluster
from wakeline.kube.clusters import Clusters
from wakeline.kube.permissions import essential_for_worker

logger = logging.getLogger("wakeline")

_PROBE_EVERY = 2
_WORKSPACES_EVERY = 0.25
_WATCHER_EXPECTED_WITHIN = 15


class Access:
    def __init__(
        self, controller: Controller[Any], clusters: Clusters, namespace: str, health: Health
    ) -> None:
        self._controller, self._clusters = controller, clusters
        self._namespace, self._health = namespace, health
        self.open: frozenset[str] = frozenset()
        for name in clusters.present:
            health.expect(self._part(name))

    async def run(self, log: Log, changed: Callable[[], None]) -> None:
        def set_open(names: frozenset[str]) -> None:
            if names != self.open:
                self.open = names
                changed()

        if not self._clusters.is_kcp:
            probes = (self._probe(each, set_open) for each in self._clusters.present.values())
            await tasks.race(self._expect_watcher(log), *probes)
        while True:  # A ready binding is kcp's own word that the kinds are served.
            set_open(frozenset(self._clusters.present))
            await asyncio.sleep(_WORKSPACES_EVERY)

    def is_down(self, cluster: str) -> bool:
        return self._health.trouble(self._part(cluster)) is not None

    def _part(self, cluster: str) -> str:
        return about(f"controller {self._controller.name}", cluster)

    async def _probe(self, cluster: Cluster, set_open: Callable[[frozenset[str]], None]) -> None:
        failures = 1
        while True:
            try:
                await readiness.require_served(cluster, self._controller.resource)
                if failures:
                    for kind in self._controller.requests:
                        await readiness.require_served(cluster, kind)
                    # Discovery corrects the plurals that the models have guessed.
                    for version in {m.__kind__.api_version for m in self._controller.models}:
                        with suppress(ApiError):
                            await cluster.served(version)
                    needed = essential_for_worker(self._controller, self._namespace)
                    await readiness.require_allowed(cluster, needed)
                    await cluster.read_identity()  # It may be another cluster by now.
            except ApiError as error:
                failures += 1
                set_open(self.open - {cluster.name})
                self._health.fail(self._part(cluster.name), readiness.with_remedy(error))
                await asyncio.sleep(max(error.retry_after, RECONNECT.delay(failures)))
            else:
                failures = 0
                self._health.ok(self._part(cluster.name))
                set_open(self.open | {cluster.name})
                await asyncio.sleep(_PROBE_EVERY)

    async def _expect_watcher(self, log: Log) -> None:
        """Otherwise a watcher that was given other controllers would leave us idle in silence."""
        await asyncio.sleep(_WATCHER_EXPECTED_WITHIN)
        session = await log.session()
        with suppress(LogUnavailable):
            for cluster in sorted(self.open):
                for kind in (each.__kind__ for each in self._controller.followed):
                    if await session.checkpoint(cluster, kind) is None:
                        logger.warning(
                            "no watcher has published %s: give `wakeline watch` this "
                            "worker's --controller and --context too",
                            about(str(kind), cluster),
                        )
        await asyncio.Future()
