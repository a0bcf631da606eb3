"""Choosing the watcher that leads, on a `coordination.k8s.io` Lease.

No clock is compared with another machine's. A candidate takes over once it has itself seen the
Lease unchanged for the holder's duration; the holder stops before that, by its own clock.
`leader_probe.py` finds a holder that has died sooner than that.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from prometheus_client import Gauge

from wakeline._internal.objects.documents import Json
from wakeline._internal.objects.identity import OWN_LABEL, about
from wakeline._internal.reconciling.scope import Notice
from wakeline._internal.support import tasks
from wakeline._internal.support.backoff import RECONNECT
from wakeline._internal.support.health import Health
from wakeline.errors import ApiError, Conflict
from wakeline.events.log import Log
from wakeline.kube.cluster import Cluster
from wakeline.kube.readiness import with_remedy
from wakeline.kube.recorder import Recorder
from wakeline_watcher.leader_probe import LeaderProbe

logger = logging.getLogger("wakeline")

_LEASES = "coordination.k8s.io/v1/leases"
_HEAD: Json = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
_DURATION = 8
_POLL_EVERY = 0.4
_LEADING = Gauge("wakeline_watcher_leading", "Leases that this watcher holds.")


@dataclass(frozen=True)
class Candidacy:
    namespace: str
    name: str
    identity: str
    duration: int = _DURATION
    installation: str = ""

    @property
    def renew_every(self) -> float:
        return self.duration / 4

    @property
    def request_deadline(self) -> float:
        return self.duration * 5 / 16

    @property
    def give_up_after(self) -> float:
        return self.duration * 13 / 16


class Election:
    def __init__(
        self,
        cluster: Cluster,
        candidacy: Candidacy,
        health: Health,
        log: Log | None = None,
        *,
        says_who_leads: bool = False,
    ) -> None:
        """With a `log`, a leader that has died is replaced at once.

        `says_who_leads` is for a process that does nothing at all until it leads.
        """
        self._hurry = asyncio.Event()
        self._probe = LeaderProbe(log, self._hurry.set) if log else None
        self._says_who_leads = says_who_leads
        self._cluster, self._me, self._health = cluster, candidacy, health
        self._seen: Json | None = None
        self._seen_since = 0.0
        self._claimed_at: str | None = None
        self._part = about("election", cluster.name)
        self._recorder = Recorder(lambda: cluster, candidacy.identity)
        health.expect(self._part)

    @property
    def is_in_reach(self) -> bool:
        """Whether the API server has answered our last look at the Lease."""
        return self._part not in self._health.problems

    async def run(self, lead: Callable[[], Awaitable[None]], stop: asyncio.Event) -> None:
        """Run `lead` whenever we hold the Lease. It must return once `stop` is set."""
        try:
            while not stop.is_set():
                watching = [self._probe.watch()] if self._probe else []
                await tasks.race(self._campaign(), stop.wait(), *watching)
                if not stop.is_set():
                    self._announce()
                    term = self._term(self._me.identity, self._claimed_at)
                    answering = [self._probe.answer(term)] if self._probe else []
                    with _LEADING.track_inprogress():
                        await tasks.race(lead(), self._keep(), *answering)
        finally:
            await self._recorder.close()
            await self._release()

    def _announce(self) -> None:
        logger.info("%s, as %s", about("leading", self._cluster.name), self._me.identity)
        lease = _HEAD | {"uid": "", "namespace": self._me.namespace, "name": self._me.name}
        self._recorder.record(lease, Notice("LeaderElection", f"{self._me.identity} became leader"))

    async def _campaign(self) -> None:
        failures = 0
        while True:
            try:
                if await self._try():
                    return  # Not ready yet: the watches have still to be counted.
                self._health.ok(self._part)
                failures = 0
                await tasks.wait(self._hurry, _POLL_EVERY)
            except ApiError as error:
                failures += 1
                self._health.fail(self._part, with_remedy(error))
                await asyncio.sleep(max(error.retry_after, RECONNECT.delay(failures)))

    async def _keep(self) -> None:
        """Return when the Lease is lost, or may be."""
        loop, me = asyncio.get_running_loop(), self._me
        with suppress(TimeoutError):
            async with asyncio.timeout(me.give_up_after - me.request_deadline) as deadline:
                while True:
                    asked = loop.time()
                    try:
                        if not await self._try():
                            break
                        self._health.ok(self._part)
                        deadline.reschedule(asked + me.give_up_after)
                        await tasks.wait(self._hurry, me.renew_every)
                    except ApiError:
                        await asyncio.sleep(_POLL_EVERY)
        logger.warning("no longer leading: the Lease %s was not renewed", self._me.name)

    async def _try(self) -> bool:
        """Take or renew the Lease, if it is ours to take."""
        self._hurry.clear()
        try:
            async with asyncio.timeout(self._me.request_deadline):
                lease = await self._cluster.get(_LEASES, self._me.namespace, self._me.name)
                if free := self._is_free(lease):
                    await self._write(lease)
        except Conflict:
            free = False
        except TimeoutError:
            raise ApiError("the API server gave no answer in time") from None
        return free

    def _is_free(self, lease: Json | None) -> bool:
        spec = (lease or {}).get("spec") or {}
        if spec != self._seen:
            if spec.get("holderIdentity") not in (None, (self._seen or {}).get("holderIdentity")):
                self._note_leader(spec)
            self._seen, self._seen_since = spec, time.monotonic()
        if not spec.get("holderIdentity") or self._is_ours(spec):
            return True
        if self._probe:
            self._probe.leader = self._term(spec["holderIdentity"], spec.get("acquireTime"))
            if self._probe.dead == self._probe.leader:
                return True
        duration: int = spec.get("leaseDurationSeconds") or _DURATION
        return time.monotonic() - self._seen_since >= duration

    def _term(self, identity: str, acquired: str | None) -> str:
        """A name for one holder's time with one Lease."""
        return f"{self._cluster.name}/{identity}/{acquired}"

    def _note_leader(self, spec: Json) -> None:
        if self._says_who_leads and not self._is_ours(spec):
            logger.info(
                "waiting for the Lease %s, which %s holds. If that is another operator, "
                "give each its own --installation",
                self._me.name,
                spec["holderIdentity"],
            )
        else:
            logger.debug("the leading watcher is %s", spec["holderIdentity"])

    def _is_ours(self, spec: Json) -> bool:
        """The time tells us from another process that was given the same identity."""
        holder = (spec.get("holderIdentity"), spec.get("acquireTime"))
        return holder == (self._me.identity, self._claimed_at)

    async def _write(self, lease: Json | None) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        before = (lease or {}).get("spec") or {}
        spec: Json = {"renewTime": now, "leaseDurationSeconds": self._me.duration}
        if not self._is_ours(before):
            self._claimed_at = now
            spec["holderIdentity"], spec["acquireTime"] = self._me.identity, now
            spec["leaseTransitions"] = before.get("leaseTransitions", -1) + 1
        if lease is None:
            names = {"name": self._me.name, "labels": {OWN_LABEL: self._me.installation}}
            body = _HEAD | {"metadata": names, "spec": spec}
            await self._cluster.create(_LEASES, self._me.namespace, body)
        else:
            await self._patch(lease, spec)

    async def _release(self) -> None:
        if self._claimed_at is None:
            return
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(self._me.request_deadline):
                lease = await self._cluster.get(_LEASES, self._me.namespace, self._me.name)
                if lease and self._is_ours(lease["spec"]):
                    await self._patch(lease, {"holderIdentity": None})

    async def _patch(self, lease: Json, spec: Json) -> None:
        condition = {"resourceVersion": lease["metadata"]["resourceVersion"]}
        labels = {"labels": {OWN_LABEL: self._me.installation}}
        patch = {"metadata": condition | labels, "spec": spec}
        await self._cluster.patch(_LEASES, self._me.namespace, self._me.name, patch)
