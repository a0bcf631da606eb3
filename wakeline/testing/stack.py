"""Controllers on real servers, for a test."""

import asyncio
import secrets
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TypeVar

from wakeline._internal.models.decoding import decode
from wakeline._internal.objects.documents import Json
from wakeline._internal.support import tasks
from wakeline.controller import Controller
from wakeline.kube.clusters import Contexts
from wakeline.localstack.servers import ApiServer, ControllerManager, Etcd, Nats, accepts
from wakeline.localstack.webhooks import LocalWebhooks
from wakeline.resource import Resource
from wakeline.runtime import installing
from wakeline.runtime.manager import Manager
from wakeline.runtime.options import ClusterOptions, NatsOptions, WatcherOptions, WorkerOptions
from wakeline.runtime.webhooks import registration
from wakeline.testing import admission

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
    """What the fixture `wakeline_stack` gives: a namespace of the test's own, on real servers.

    The attributes `kubeconfig`, `nats` and `namespace` let other clients reach the same servers.
    """

    def __init__(self, servers: Servers, folder: Path) -> None:
        self.kubeconfig, self.nats = servers.api.kubeconfig, servers.nats.url
        self.namespace = f"test-{secrets.token_hex(4)}"
        """It is the installation's name too."""
        self._folder = folder
        self._controllers: list[Controller[Any]] = []
        self._store = f"sqlite:///{folder / 'store.db'}"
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
        """Install their CRDs and webhooks, and run a watcher and a worker until the test ends."""
        webhooks = LocalWebhooks(self._folder, self.namespace)
        manager = self._manager(controllers, webhooks)
        for controller in controllers:
            others = (each.resource for each in controller.versions)
            for resource in (*controller.resources.values(), *others):
                self._kinds[resource.__kind__.api_version, resource.__kind__.name] = resource
        self._controllers += controllers
        address, namespace = webhooks.address, self.namespace
        self._wait(
            installing.install_on(
                self._cluster, controllers, address, namespace=namespace, drop_fields=True
            )
        )
        self._running.append(asyncio.run_coroutine_threadsafe(manager.run(self._stop), self._loop))
        while any(map(registration.actions, controllers)) and not accepts(webhooks.port):
            self._raise_any_crash()
            time.sleep(0.05)
        for each in registration.configurations(
            controllers, address, namespace=namespace, selector=""
        ):
            self._wait(admission.until_in_effect(self._cluster, each, namespace))

    def apply(self, manifest: Json) -> None:
        """Create or update an object of a kind that a running controller uses."""
        if (resource := self._kinds.get((manifest["apiVersion"], manifest["kind"]))) is None:
            raise LookupError(f"no running controller uses {manifest['kind']}: call run() first")
        place = self._place(resource, manifest["metadata"]["name"])
        self._wait(self._cluster.apply(*place, manifest, by="test"))

    def get(self, kind: type[R], name: str) -> R | None:
        """Read an object of the test's namespace, or return `None` if it does not exist."""
        document = self._wait(self._cluster.get(*self._place(kind, name)))
        return decode(kind, document) if document else None

    def delete(self, kind: type[Resource], name: str) -> None:
        """Delete an object, if it exists. This does not wait until it is gone."""
        if found := self.get(kind, name):
            self._wait(self._cluster.delete(*self._place(kind, name), found.metadata.uid))

    def wait_for(
        self, kind: type[R], name: str, holds: Callable[[R], object] = bool, within: float = 60
    ) -> R:
        """Wait until the object exists and `holds(obj)` is true, and return it."""
        deadline = time.monotonic() + within
        while (found := self.get(kind, name)) is None or not holds(found):
            self._raise_any_crash()
            if time.monotonic() > deadline:
                raise AssertionError(f"after {within:g} s, {kind.__name__} {name} is: {found!r}")
            time.sleep(0.05)
        return found

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._stop.set)
        try:
            for each in self._running:
                each.result()
            hooked = list(filter(registration.actions, self._controllers))
            self._wait(installing.remove_webhooks(self._cluster, hooked, self.namespace))
        finally:
            self._wait(self._cluster.aclose())
            self._loop.call_soon_threadsafe(self._closed.set_result, None)

    def _raise_any_crash(self) -> None:
        for crashed in (each for each in self._running if each.done()):
            crashed.result()

    async def _connect(self) -> Contexts:
        clusters = Contexts(str(self.kubeconfig), ())
        await clusters.homes[0].create("v1/namespaces", "", {"metadata": {"name": self.namespace}})
        return clusters

    def _manager(
        self, controllers: tuple[Controller[Any], ...], webhooks: LocalWebhooks
    ) -> Manager:
        return Manager(
            controllers,
            cluster=ClusterOptions(kubeconfig=str(self.kubeconfig)),
            nats=NatsOptions(
                urls=self.nats,
                installation=self.namespace,
                log_max_bytes=_STREAM_BYTES,
            ),
            watcher=WatcherOptions(leader_elect=False),
            worker=WorkerOptions(
                store=self._store, shutdown_grace=1, journal_max_bytes=_STREAM_BYTES
            ),
            webhooks=webhooks.options,
            namespace=self.namespace,
        )

    def _place(self, kind: type[Resource], name: str) -> tuple[str, str, str]:
        return kind.__kind__.path, self.namespace if kind.__kind__.namespaced else "", name

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
