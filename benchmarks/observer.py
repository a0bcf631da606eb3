"""Creating VMs, and seeing when they turn Active, at little cost of its own."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from tests.support.proxies import trusting
from tests.support.site import Site

_NAME = re.compile(rb'"name":"vm-(\d+)"')
_VERSION = re.compile(rb'"resourceVersion":"(\d+)"')


class Observer:
    def __init__(self, site: Site, session: aiohttp.ClientSession) -> None:
        self._site, self._session, self._url = site, session, site.plane.api.url + site.vms.path
        self.created: dict[int, float] = {}
        self.active: dict[int, float] = {}
        self._version = ""

    async def create(self, number: int) -> None:
        self.created[number] = time.monotonic()
        manifest = self._site.vms.manifest(f"vm-{number}")
        async with self._session.post(self._url, json=manifest) as answer:
            answer.raise_for_status()

    async def create_many(self, count: int) -> None:
        """Before anything acts on them: changes are seen from here on."""
        numbers = iter(range(count))

        async def create_some() -> None:
            for number in numbers:
                await self.create(number)

        await asyncio.gather(*(create_some() for _ in range(16)))
        self._version = self._site.kube.get(f"{self._site.vms.path}?limit=1")["metadata"][
            "resourceVersion"
        ]

    async def until_active(self, count: int) -> None:
        while len(self.active) < count:  # A busy server ends watches.
            url = f"{self._url}?watch=true&resourceVersion={self._version}"
            async with self._session.get(url) as watch:
                async for line in watch.content:
                    if not (version := _VERSION.search(line)):
                        raise RuntimeError(f"the watch failed: {line!r}")
                    self._version = version[1].decode()
                    if b'"phase":"Active"' in line and (found := _NAME.search(line)):
                        self.active.setdefault(int(found[1]), time.monotonic())
                        if len(self.active) == count:
                            return


@asynccontextmanager
async def observing(site: Site) -> AsyncIterator[Observer]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=trusting(site.plane.api)),
        headers={"Authorization": f"Bearer {site.plane.api.token}"},
        timeout=aiohttp.ClientTimeout(),
    ) as session:
        yield Observer(site, session)
