"""Controllers on real servers, for a test."""

import asyncio
import secrets
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from wakeline import tasks
from wakeline.cli import definitions
from wakeline.cli.stack.servers import ApiServer, ControllerManager, Etcd, Nats
from wakeline.controller import Controller
from wakeline.documents import Json
from wakeline.draft import decode
from wakeline.events.connection import NatsAddress
from wakeline.events.journal import JournalSettings
from wakeline.events.log import Log, LogSettings
from wakeline.health import Health
from wakeline.kube.clusters import Contexts
from wakeline.reconciler.worker import Worker, WorkerSettings
from wakeline.resource import Resource
from wakeline.store.database import Database
from wakeline.watcher.feed import WatchSettings
from wakeline.watcher.watcher import Watcher

T = TypeVar("T")
R = TypeVar("R", bound=Resource)

_STREAM_BYTES = 32 * 2**20


class Servers:
    def __init__(self, folder: Path) -> None:
        etcd, self.nats = Etcd(folder / "etcd"), Nats(folder / "nats")
        self.api = ApiServer(folder / "apiserver", etcd)
        self._all = [etcd, self.nats, self.api, ControllerManager(folder / "manager", self.api)]

    def start(self) -> None:
        for server in self._all:
            server.start()

    def close(self) -> None:
        for server in reversed(self._all):
            server.kill()


class Stack:
    """`kubeconfig`, `nats` and `namespace` are there for other clients, and for `wakeline`."""

    def __init__(self, servers: Servers, folder: Path) -> None:
        self.kubeconfig, self.nats = servers.api.kubeconfig, servers.nats.url
        self.namespace = f"test-{secrets.token_hex(4)}"
        """It is the installation's name too."""
        self._store = Database(f"sqlite:///{folder / 'store.db'}")
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._running: list[Future[None]] = []
        self._kinds: dict[tuple[str, str], type[Resource]] = {}
        self._closed = self._loop.create_future()
        threading.Thread(
            target=tasks.run_to_end, args=[self._loop, self._closed], daemon=True
        ).start()
        self._clusters = self._wait(self._connect())
        self._cluster = self._clusters.homes[0]

    def run(self, *controllers: Controller[Any]) -> None:
        """Install their CRDs, and run a watcher and a worker until the test ends."""
        for controller in controllers:
            controller.check_wiring()
            for resource in controller.resources.values():
                self._kinds[resource.__kind__.api_version, resource.__kind__.name] = resource
        self._wait(definitions.install_on(self._cluster, controllers))
        self._running.append(asyncio.run_coroutine_threadsafe(self._serve(controllers), self._loop))

    def apply(self, manifest: Json) -> None:
        """Create or update an object of a kind that a running controller uses."""
        if (resource := self._kinds.get((manifest["apiVersion"], manifest["kind"]))) is None:
            raise LookupError(f"no running controller uses {manifest['kind']}: call run() first")
        place = self._place(resource, manifest["metadata"]["name"])
        self._wait(self._cluster.apply(*place, manifest, by="test"))

    def get(self, kind: type[R], name: str) -> R | None:
        document = self._wait(self._cluster.get(*self._place(kind, name)))
        return decode(kind, document) if document else None

    def delete(self, kind: type[Resource], name: str) -> None:
        if found := self.get(kind, name):
            self._wait(self._cluster.delete(*self._place(kind, name), found.metadata.uid))

    def wait_for(
        self, kind: type[R], name: str, holds: Callable[[R], object] = bool, within: float = 60
    ) -> R:
        """The object, once it exists and the condition holds."""
        deadline = time.monotonic() + within
        while (found := self.get(kind, name)) is None or not holds(found):
            for crashed in (each for each in self._running if each.done()):
                crashed.result()
            if time.monotonic() > deadline:
                raise AssertionError(f"after {within:g} s, {kind.__name__} {name} is: {found!r}")
            time.sleep(0.05)
        return found

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        try:
            for each in self._running:
                each.result()
        finally:
            self._wait(self._cluster.aclose())
            self._loop.call_soon_threadsafe(self._closed.set_result, None)
            self._store.close()

    async def _connect(self) -> Contexts:
        clusters = Contexts(str(self.kubeconfig), ())
        await clusters.homes[0].create("v1/namespaces", "", {"metadata": {"name": self.namespace}})
        return clusters

    async def _serve(self, controllers: tuple[Controller[Any], ...]) -> None:
        health, address = Health(), NatsAddress((self.nats,))
        log = Log(LogSettings(address, self.namespace, 4, max_bytes=_STREAM_BYTES), health)
        watching = WatchSettings(self.namespace, "", 30, relist_every=3600, retention=3600)
        journal = JournalSettings(_STREAM_BYTES, max_age=3600)
        working = WorkerSettings("test", self.namespace, 16, deadline=60, grace=1, journal=journal)
        watcher = Watcher(controllers, log, watching, health)
        worker = Worker(self._clusters, controllers, log, self._store, working, health)
        publishing = watcher.run(lambda: self._clusters.sources(self._cluster), asyncio.Event())
        await tasks.race(worker.run(self._stop), publishing, log.run())

    def _place(self, kind: type[Resource], name: str) -> tuple[str, str, str]:
        return kind.__kind__.path, self.namespace if kind.__kind__.namespaced else "", name

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
