"""One controller on one worker: whether it can work, and the shares that it holds."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Iterator

from wakeline import tasks
from wakeline.controller import Watch
from wakeline.documents import Json
from wakeline.events.envelope import Event
from wakeline.events.reports import RetryRequest, StationReport
from wakeline.health import Health
from wakeline.identity import Key
from wakeline.kube.cluster import Cluster
from wakeline.reconciler import loops, stuck
from wakeline.reconciler.access import Access
from wakeline.reconciler.follower import Follower, Wiring
from wakeline.reconciler.listening import keep_listening
from wakeline.reconciler.mapping import Mapping
from wakeline.reconciler.mirror import Mirror
from wakeline.reconciler.share import BY_REQUEST, TASK, Entry, Share
from wakeline.resource import spellings
from wakeline.services import hook
from wakeline.store.types import Lease

logger = logging.getLogger("wakeline")

_GATHER_FOR = 0.05
_IMPAIRED_AFTER = 3


class Station:
    def __init__(self, wiring: Wiring, health: Health) -> None:
        controller, clusters = wiring.controller, wiring.clusters
        self.name, self._wired, self._health = controller.name, wiring, health
        self._access = Access(controller, clusters, wiring.namespace, health)
        self._open: frozenset[str] = frozenset()
        self._all_woken: dict[str, set[str]] = {}
        """By cluster, the versions of the watched objects that are about to wake all its keys."""
        self._mirrors = [(watch, self._mirror(watch)) for watch in controller.watched]
        self._held: dict[Lease, tuple[Follower, asyncio.Task[None]]] = {}
        self._last_worked = -math.inf

    @property
    def leases(self) -> set[Lease]:
        return set(self._held)

    @property
    def clusters_in_reach(self) -> frozenset[str]:
        """Under kcp, none is named: its workspaces come and go for all workers alike."""
        return frozenset() if self._wired.clusters.is_kcp else self._open

    def review(self) -> bool:
        """Whether the servers are in reach. A short outage does not count: moves cost more."""
        part, problem = f"partitions of {self.name}", None
        for follower, task in self._held.values():
            if task.done():
                task.result()  # Following ends only by a fault of our own.
            problem = problem or follower.problem
        if problem is None:
            self._health.ok(part)
        elif problem != "loading" and self._wired.log.working:
            self._health.fail(part, problem)
        self._report_foreign()
        if self._wired.log.working and self._access.open:
            self._last_worked = time.monotonic()
        return time.monotonic() - self._last_worked < _IMPAIRED_AFTER

    def report(self) -> StationReport:
        followers = [follower for follower, _ in self._held.values()]
        entries = (entry for each in followers for entry in each.share.entries.values())
        counts, first = stuck.survey(self.name, entries)
        return StationReport(
            controller=self.name,
            partitions=sorted(lease.partition for lease in self._held),
            lag=sum(each.lag for each in followers),
            queued=self._wired.engine.queued,
            running=sum(len(each.share.busy) for each in followers),
            keys=sum(len(each.share.entries) for each in followers),
            stuck_counts=counts,
            stuck=first,
        )

    def retry(self, request: RetryRequest) -> list[Entry]:
        """Returns those that the request means. A paused one among them is left alone."""
        names = spellings(self._wired.controller.resource) | {self.name}
        if request.kind and request.kind.lower() not in names:
            return []
        meant = [
            entry
            for follower, _ in self._held.values()
            for key, entry in follower.share.entries.items()
            if request.namespace in (None, key.namespace)
            and request.cluster in (None, key.cluster)
            and (key.name == request.name if request.name else stuck.is_failing(entry))
        ]
        for entry in (each for each in meant if not each.is_paused):
            entry.is_retry_requested = True
            self._wired.engine.wake(entry, BY_REQUEST)
        return meant

    async def run(self) -> None:
        await tasks.race(
            self._access.run(self._wired.log, self._clusters_changed),
            self._wired.engine.until_crash(),
            *(mirror.run() for _, mirror in self._mirrors),
            *self._listeners(),
        )

    def list_cached(
        self, cluster: str, resource: str, namespace: str, selector: str
    ) -> list[Json] | None:
        """Not for kinds that the controller creates or deletes: it must see its own writes."""
        for watch, mirror in self._mirrors:
            kind = watch.resource.__kind__
            if kind.path == resource and "create" not in self._wired.controller.verbs(kind):
                return mirror.list(cluster, namespace, selector)
        return None

    def hold(self, lease: Lease, is_valid: Callable[[], bool]) -> None:
        follower = Follower(Share(lease, is_valid), self._wired)
        self._held[lease] = follower, asyncio.create_task(follower.run())

    def doubt_rows(self) -> None:
        for follower, _ in self._held.values():
            follower.rows_in_doubt.set()

    def shed(self, surplus: int) -> list[Lease]:
        """Stop work on so many shares, and return those of them that are idle already.

        The choice is made anew each time, so a share with a slow reconcile is passed over for
        another, and its other keys go on.
        """
        shares = [follower.share for follower, _ in self._held.values()]
        shares.sort(key=lambda share: min(share.busy.values(), default=math.inf), reverse=True)
        for rank, share in enumerate(shares):
            self._wired.engine.set_parked(share, rank < surplus)
        return [share.lease for share in shares[:surplus] if not share.busy]

    async def drop(self, leases: set[Lease]) -> None:
        dropped = [self._held.pop(lease) for lease in leases]
        for follower, task in dropped:
            follower.share.ended = True
            task.cancel()
        await asyncio.gather(*(self._wired.engine.end(each.share) for each, _ in dropped))
        await tasks.cancel(*(task for _, task in dropped))

    def _mirror(self, watch: Watch) -> Mirror:
        wired = self._wired
        mapping = Mapping(
            wired.controller, watch, self._reach, wired.namespace, wired.sensitive, self._health
        )
        vouching = [] if wired.clusters.is_kcp else wired.clusters.present
        return Mirror(
            watch, wired.log, vouching, mapping, self._watched_changed, self._watched_reloaded
        )

    def _reach(self, cluster: str) -> Cluster | None:
        return None if self._access.is_down(cluster) else self._wired.clusters.present.get(cluster)

    def _listeners(self) -> Iterator[Awaitable[None]]:
        for service, provider in self._wired.controller.services.items():
            if listen := hook(provider, "listen"):
                part = f"{service.__name__}.listen of {self.name}"
                yield keep_listening(listen, self._drifted, part, self._health)

    def _report_foreign(self) -> None:
        part, namespace = f"other namespaces of {self.name}", self._wired.namespace
        if not any(follower.share.foreign for follower, _ in self._held.values()):
            self._health.ok(part)
            return
        self._health.warn(
            part,
            f"this worker serves {namespace} alone, so nobody reconciles the other namespaces' "
            f"objects in its partitions: give the watcher --namespace {namespace} too, and each "
            "namespace its own --installation",
        )

    def _entries(self) -> Iterator[Entry]:
        for follower, _ in self._held.values():
            yield from (each for each in follower.share.entries.values() if each.key.kind != TASK)

    def _clusters_changed(self) -> None:
        closed, self._open = self._open - self._access.open, self._access.open
        self._wired.engine.set_open(self._open)
        for follower, _ in self._held.values():
            follower.update_tasks()
        if self._wired.controller.cleaner and (
            gone := closed - self._wired.clusters.present.keys()
        ):
            for entry in (each for each in self._entries() if each.key.cluster in gone):
                kind = entry.key.kind
                logger.warning("%s %s is stranded: its workspace is closed to us", kind, entry.key)

    def _drifted(self, uid: str | None) -> None:
        """News of one object does not cut its backoff short: a crash loop is a stream of news."""
        for entry in self._entries():
            if uid is None or (entry.uid == uid and not entry.share.row_of(entry).error):
                self._wired.engine.wake(entry, "drift", urgent=uid is not None)

    def _watched_changed(self, event: Event, keys: set[Key] | None) -> None:
        if keys is None:
            if not self._all_woken:  # One pass over the cache serves a whole burst.
                asyncio.get_running_loop().call_later(_GATHER_FOR, self._wake_clusters)
            self._all_woken.setdefault(event.key.cluster, set()).add(event.version)
        for key in keys or ():
            for follower, _ in self._held.values():
                if entry := follower.share.entries.get(key):
                    self._wired.engine.wake(entry, loops.WATCHED, by=frozenset([event.version]))

    def _wake_clusters(self) -> None:
        causes = {cluster: frozenset(versions) for cluster, versions in self._all_woken.items()}
        self._all_woken = {}
        for entry in (each for each in self._entries() if each.key.cluster in causes):
            self._wired.engine.wake(entry, loops.WATCHED, by=causes[entry.key.cluster])

    def _watched_reloaded(self) -> None:
        for entry in self._entries():
            self._wired.engine.wake(entry, "resync", urgent=False)
