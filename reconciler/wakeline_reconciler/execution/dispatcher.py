"""Starting a task for each key that the scheduler lets run, and firing its timers.

Each reconcile has a task of its own. A long-lived one would carry a controller's context
variables and cancellations over to the next key.
"""

import asyncio
import contextvars
import math
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NamedTuple

import msgspec

from wakeline._internal.objects.identity import Key
from wakeline_reconciler import metrics
from wakeline_reconciler.scheduler.outcomes import UNEVENTFUL, LastRun
from wakeline_reconciler.scheduler.retries import Wakeup
from wakeline_reconciler.scheduler.scheduler import Request, Scheduler
from wakeline_reconciler.sources.object_cache import Cached, Written
from wakeline_reconciler.sources.sources import Sources


class Finished(NamedTuple):
    wakeup: Wakeup | None
    last_run: LastRun
    written: Written | None = None
    """What the reconcile's own writes made of the object."""


class Slot(msgspec.Struct, frozen=True):
    """Lets a reconcile give up its place among `--concurrency` before it has ended."""

    scheduler: Scheduler
    key: Key

    def make_way(self) -> None:
        self.scheduler.make_way(self.key)

    def free(self) -> None:
        self.scheduler.free_slot(self.key)


Run = Callable[[Request, Cached, LastRun, Slot], Coroutine[Any, Any, Finished]]
"""Reconciles a key and stores its row."""


class Dispatcher:
    def __init__(self, scheduler: Scheduler, sources: Sources, run: Run) -> None:
        self._scheduler = scheduler
        self._own_kind = sources.own_kind
        self._run = run
        self._queue_wait = metrics.QUEUE_WAIT.labels(sources.controller.name)
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        """Tasks start in a copy of this, and not of the reconcile's that made way for them."""
        self._will_dispatch = False
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = math.inf
        scheduler.on_change = self._dispatch_soon

    def _dispatch_soon(self) -> None:
        if not self._will_dispatch:  # Not at once, so that a burst of events coalesces first.
            self._will_dispatch = True
            self._loop.call_soon(self._dispatch, context=self._context)

    def _dispatch(self) -> None:
        self._will_dispatch = False
        while request := self._scheduler.start_next():
            self._start(request)
        if (due := self._scheduler.next_timer) < self._alarm_at:
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at = due
            self._alarm = self._loop.call_at(due, self._ring)

    def _ring(self) -> None:
        now = max(self._loop.time(), self._alarm_at)  # A loop's timer can be a little early.
        self._alarm_at = math.inf
        self._scheduler.fire_timers(now)
        self._dispatch_soon()

    def _start(self, request: Request) -> None:
        self._queue_wait.observe(self._loop.time() - request.queued_at)
        cached = self._own_kind.hold(request.key)
        last_run = self._scheduler.keys[request.key].last_run
        slot = Slot(self._scheduler, request.key)
        task = request.partition.spawn(self._run(request, cached, last_run, slot))
        task.add_done_callback(partial(self._finish, cached))

    def _finish(self, cached: Cached, task: asyncio.Task[Finished]) -> None:
        was_cut_off = task.cancelled() or task.exception()
        finished = Finished(None, UNEVENTFUL) if was_cut_off else task.result()
        self._scheduler.finish(cached.key, finished.wakeup, finished.last_run)
        try:
            self._own_kind.release(cached, finished.written)
        except Exception as error:  # The event loop would only log it.
            cached.partition.crashed(error)
