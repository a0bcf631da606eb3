"""`wakeline watch`, `reconcile` and `run`: a `Manager` that has a process to itself."""

import asyncio
import gc
import logging
import os
import signal
import sys
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING

import uvloop

from wakeline._internal.support import tasks
from wakeline._internal.support.health import Health
from wakeline.cli.shared.manager_options import ProcessOptions
from wakeline.errors import SetupError
from wakeline.runtime import heap, loading, log_lines
from wakeline.runtime.options import (
    ClusterOptions,
    NatsOptions,
    VmOptions,
    WatcherOptions,
    WebhookOptions,
    WorkerOptions,
    is_embedded,
)

if TYPE_CHECKING:
    from wakeline.runtime.manager import Manager

logger = logging.getLogger("wakeline")

# Python's 700 is a few reconciles' worth, nearly all of which are freed without a collection.
_ALLOCATIONS_PER_COLLECTION = 20_000


def serve(
    process: ProcessOptions,
    cluster: ClusterOptions,
    nats: NatsOptions,
    watcher: WatcherOptions | None = None,
    worker: WorkerOptions | None = None,
    webhooks: WebhookOptions = WebhookOptions(),
    vm: VmOptions | None = None,
) -> None:
    if vm and vm.hosts:
        heap.suit_backups()
    log_lines.configure(process.log_format, process.verbosity)
    if process.traces:
        _start_tracing(nats.installation)
    controllers = loading.load(process.controllers)
    _import_nats_without_websockets()
    from wakeline.runtime.manager import Manager

    with ExitStack() as cleanup:
        beside: list[Callable[[Health], Awaitable[None]]] = []
        if watcher and worker and is_embedded(nats):
            from wakeline.localstack import embedded

            beside.append(cleanup.enter_context(embedded.running(nats.installation)).supervise)
        manager = Manager(
            controllers,
            cluster=cluster,
            nats=nats,
            watcher=watcher,
            worker=worker,
            webhooks=webhooks,
            vm=vm,
            namespace=process.namespace,
            api_export_name=process.api_export_name,
            listen=process.listen,
        )
        runner = cleanup.enter_context(asyncio.Runner(loop_factory=uvloop.new_event_loop))
        loop = runner.get_loop()
        tasks.run_to_end(loop, loop.create_task(_until_signalled(manager, beside)))
    logger.info("stopped")


async def _until_signalled(
    manager: "Manager", beside: list[Callable[[Health], Awaitable[None]]]
) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, _on_signal, number, stop)
    loop.call_soon(_begin_collecting)  # By then the manager has imported and wired its parts.
    await tasks.race(manager.run(stop), *(work(manager._health) for work in beside))


def _import_nats_without_websockets() -> None:
    """For those, nats-py would load all of aiohttp: a sixth of a start's time, and 11 MB.

    `--nats` takes no such URL, and a controller that needs one has imported nats by now.
    """
    if "aiohttp" not in sys.modules:
        sys.modules["aiohttp"] = None  # type: ignore[assignment]
        try:
            import_module("nats")
        finally:
            del sys.modules["aiohttp"]


def _begin_collecting() -> None:
    gc.freeze()  # What is there by now lives for good, so no collection need scan it.
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    gc.enable()


def _start_tracing(installation: str) -> None:
    try:
        from wakeline.runtime import traces
    except ImportError:
        raise SetupError("--traces needs OpenTelemetry: install Wakeline's [otel] extra") from None
    traces.start(installation)


def _on_signal(number: int, stop: asyncio.Event) -> None:
    if stop.is_set():
        os._exit(128 + number)  # The second one does not wait.
    logger.info("stopping")
    stop.set()
