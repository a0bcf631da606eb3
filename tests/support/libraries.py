"""A controller on ordinary client libraries, whose service a function opens."""

import asyncio
import logging
import os
import threading
from contextlib import asynccontextmanager
from pathlib import Path

import httpx

from wakeline import Controller, Model, Resource, Status, query


class LookupSpec(Model):
    path: str = "/"
    meets: bool = False


class LookupStatus(Status):
    answer: str | None = None


class Lookup(Resource, group="test.example.com", version="v1"):
    spec: LookupSpec
    status: LookupStatus


class Api:
    def __init__(self, client, folder):
        self._client, self._folder = client, folder
        self._arrived = {"one": threading.Event(), "other": threading.Event()}

    @query
    async def fetch(self, path: str) -> str:
        response = await self._client.get(path, params={"access_token": "marker-in-query"})
        return response.raise_for_status().text

    def meet(self, name: str) -> str:
        """Two can meet only if neither blocks the worker."""
        self._arrived[name].set()
        return "met" if all(each.wait(50) for each in self._arrived.values()) else "alone"

    async def listen(self, changed):
        heard = set()  # The files stay, since each controller has a listener of its own.
        while True:
            for each in set(self._folder.glob("changed.*")) - heard:
                _, namespace, name = each.name.split(".")
                heard.add(each)
                changed(name=name, namespace=namespace)
            await asyncio.sleep(0.05)


@asynccontextmanager
async def open_api(worker):
    folder = Path(os.environ["API_FOLDER"])
    logging.getLogger("httpx").setLevel(logging.WARNING)
    if not (folder / "is-up").exists():
        raise ConnectionError(f"{os.environ['API_URL']} refuses {os.environ['API_TOKEN']}")
    headers = {"Authorization": f"Bearer {os.environ['API_TOKEN']}"}
    async with httpx.AsyncClient(base_url=os.environ["API_URL"], headers=headers) as client:
        worker.warn("Api", f"its port is {await worker.reserve('ports', 'a', lambda held: 7)}")
        with (folder / "diary").open("a", buffering=1) as diary:
            print("opened", file=diary)
            yield Api(client, folder)
            print("closed", file=diary)


lookups = Controller(Lookup, services={Api: open_api})
idlers = Controller(Lookup, name="idler", services={Api: open_api})


@lookups.reconcile
async def look_up(lookup, ctx):
    api, spec = ctx.service(Api), lookup.spec
    try:
        asking = api.meet(lookup.metadata.name) if spec.meets else api.fetch(spec.path)
        lookup.status.answer = await asking
    except httpx.HTTPStatusError as error:
        if error.response.status_code != 404:
            raise
        lookup.status.answer = error.response.json()["why"]


@idlers.reconcile
async def idle(lookup, ctx):
    pass
