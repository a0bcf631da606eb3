"""Creating objects, and seeing when they have been reconciled, at little cost of its own."""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager

import aiohttp

from tests.support.proxies import trusting
from tests.support.site import Objects, Site
from tests.support.waiting import until

_NAME = re.compile(rb'"name":"(?:vm|app)-(\d+)"')
_VERSION = re.compile(rb'"resourceVersion":"(\d+)"')
_MERGE = {"Content-Type": "application/merge-patch+json"}


class Observer:
    def __init__(self, site: Site, session: aiohttp.ClientSession, apps: Objects | None) -> None:
        """Of VMs, unless there are `apps`."""
        self._site, self._session, self._objects = site, session, apps or site.vms
        self._url = site.plane.api.url + self._objects.path
        self._prefix = "app" if apps else "vm"
        self._sign = b'"observedGeneration":1' if apps else b'"phase":"Active"'
        self.created: dict[int, float] = {}
        self.active: dict[int, float] = {}
        self._version = ""

    async def create(self, number: int) -> None:
        self.created[number] = time.monotonic()
        manifest = self._objects.manifest(f"{self._prefix}-{number}")
        async with self._session.post(self._url, json=manifest) as answer:
            answer.raise_for_status()

    async def create_many(self, count: int) -> None:
        """Before anything acts on them: changes are seen from here on."""
        watch = f"{self._objects.path}?watch=true&timeoutSeconds=1"
        until(lambda: self._site.kube.call("GET", watch).ok)  # A new CRD's cache fills first.
        await _for_each(range(count), self.create)
        self._see_from_now_on()

    async def edit(self, numbers: Iterable[int], generation: int, **spec: object) -> None:
        """Each is active again once its status is of that generation."""

        async def edit_one(number: int) -> None:
            url = f"{self._url}/{self._prefix}-{number}"
            async with self._session.patch(url, json={"spec": spec}, headers=_MERGE) as answer:
                answer.raise_for_status()

        numbers = list(numbers)
        self._see_from_now_on()
        self._sign, count = b'"observedGeneration":%d' % generation, len(self.active)
        for number in numbers:
            del self.active[number]
        await asyncio.gather(_for_each(numbers, edit_one), self.until_active(count))
        self._sign = b'"observedGeneration":1'

    async def until_active(self, count: int) -> None:
        while len(self.active) < count:  # A busy server ends watches.
            url = f"{self._url}?watch=true&resourceVersion={self._version}"
            async with self._session.get(url) as watch:
                async for line in watch.content:
                    if not (version := _VERSION.search(line)):
                        raise RuntimeError(f"the watch failed: {line!r}")
                    self._version = version[1].decode()
                    if self._sign in line and (found := _NAME.search(line)):
                        self.active.setdefault(int(found[1]), time.monotonic())
                        if len(self.active) == count:
                            return

    async def delays(self, count: int, a_second: int) -> list[float]:
        """Of so many new objects, in milliseconds."""
        numbers = range(len(self.active), len(self.active) + count)
        watching = asyncio.create_task(self.until_active(numbers.stop))
        await asyncio.sleep(1)
        for number in numbers:
            await asyncio.gather(self.create(number), asyncio.sleep(1 / a_second))
        await watching
        return [1000 * (self.active[each] - self.created[each]) for each in numbers]

    def _see_from_now_on(self) -> None:
        listed = self._site.kube.get(f"{self._objects.path}?limit=1")
        self._version = listed["metadata"]["resourceVersion"]


async def _for_each(numbers: Iterable[int], work: Callable[[int], Awaitable[None]]) -> None:
    remaining = iter(numbers)

    async def do_some() -> None:
        for number in remaining:
            await work(number)

    await asyncio.gather(*(do_some() for _ in range(16)))


@asynccontextmanager
async def observing(site: Site, apps: Objects | None = None) -> AsyncIterator[Observer]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=trusting(site.plane.api)),
        headers={"Authorization": f"Bearer {site.plane.api.token}"},
        timeout=aiohttp.ClientTimeout(),
    ) as session:
        yield Observer(site, session, apps)
