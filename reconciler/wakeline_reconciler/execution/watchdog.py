"""Finding the code that blocks the event loop, and with it every key and the heartbeat.

This runs on a thread of its own. While the worker still has its lease, it stores a backoff for
the key that is to blame. Otherwise that key would block each successor in turn.
"""

import asyncio
import contextvars
import inspect
import logging
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from wakeline._internal.calls import providers
from wakeline.controller import Controller
from wakeline_reconciler.scheduler import retries
from wakeline_store.types import Lease, Row, StoreUnavailable

logger = logging.getLogger("wakeline")

_LOOK_EVERY = 0.25
_NAMED_AFTER = 1.0
_BLAMED_AFTER = 2.0
_REMEDY = "await the call, or move it to asyncio.to_thread"


@dataclass(eq=False, slots=True)
class Suspect:
    """A reconcile that is under way."""

    lease: Lease
    row: Row
    version: Callable[[], str]
    """The object's, after the reconcile's own writes so far."""
    is_over: bool = False
    blame: Future[str] | None = field(default=None)
    """Set once it is blamed, and done once the store has been told."""


suspect: contextvars.ContextVar[Suspect] = contextvars.ContextVar("suspect")
"""The tasks that a reconcile starts inherit it."""


class _Task(asyncio.Task[Any]):
    """Before Python 3.12, a task does not tell its context."""

    context = contextvars.Context()


class Watchdog:
    def __init__(
        self, controllers: Iterable[Controller[Any]], store: Callable[[Lease, Row], None]
    ) -> None:
        """`store` blocks, and needs no event loop."""
        self._owners = {code: each.name for each in controllers for code in _code_of(each)}
        self._store = store
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.get_ident()
        self._last_turn = time.monotonic()

    async def run(self) -> None:
        theirs = self._loop.get_task_factory()
        # A program that embeds Wakeline may have a factory of its own.
        self._loop.set_task_factory(theirs or _task_with_known_context)
        stopped = threading.Event()
        threading.Thread(target=self._look, args=[stopped], daemon=True).start()
        try:
            while True:
                self._last_turn = time.monotonic()
                await asyncio.sleep(_LOOK_EVERY)
        finally:
            stopped.set()
            self._loop.set_task_factory(theirs)

    def _look(self, stopped: threading.Event) -> None:
        while not stopped.wait(_LOOK_EVERY):
            if time.monotonic() - self._last_turn > 2 * _LOOK_EVERY:
                self._investigate(self._last_turn, stopped)

    def _investigate(self, turn: float, stopped: threading.Event) -> None:
        """One look proves nothing: after a pause of the whole process, no code is to blame."""
        sightings, places, is_named = Counter[Suspect](), dict[Suspect, str](), False
        while not stopped.wait(_LOOK_EVERY) and self._last_turn == turn:
            blocked_for = time.monotonic() - turn
            controller, place = self._place()
            if controller and blocked_for >= _NAMED_AFTER and not is_named:
                is_named = True
                logger.warning(
                    "controller %s blocks the worker in %s, which can cost it its partitions: %s",
                    controller,
                    place,
                    _REMEDY,
                )
            if running := self._running():
                sightings[running] += 1
                places[running] = place
            for each, count in sightings.items() if blocked_for >= _BLAMED_AFTER else ():
                if count > 1 and each.blame is None and not each.is_over:
                    self._blame(each, f"{retries.BLOCKS} in {places[each]}: {_REMEDY}")

    def _running(self) -> Suspect | None:
        task = asyncio.current_task(self._loop)
        return task.context.get(suspect) if isinstance(task, _Task) else None

    def _place(self) -> tuple[str | None, str]:
        """The controller whose code is on the stack, and where. Failing that, the top frame."""
        top = sys._current_frames()[self._loop_thread]
        frame: Any = top
        while frame and frame.f_code not in self._owners:
            frame = frame.f_back
        code, line = (frame or top).f_code, (frame or top).f_lineno
        return self._owners.get(code), f"{code.co_qualname} ({code.co_filename}:{line})"

    def _blame(self, blocker: Suspect, why: str) -> None:
        blocker.blame = blame = Future[str]()
        blame.set_running_or_notify_cancel()
        try:
            with suppress(StoreUnavailable):
                row = retries.after_blocking(blocker.row, why, blocker.version(), time.time())
                self._store(blocker.lease, row)
        finally:
            blame.set_result(why)


def _task_with_known_context(
    loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, Any] | Any, **options: Any
) -> asyncio.Task[Any]:
    if options.get("context") is None:
        options["context"] = contextvars.copy_context()
    if options.get("eager_start") is None:
        options.pop("eager_start", None)
    task = _Task(work, loop=loop, **options)
    task.context = options["context"]
    return task


def _code_of(controller: Controller[Any]) -> list[CodeType]:
    functions: list[Any] = controller.functions
    functions += [watch.mapper for watch in controller.watched if watch.mapper]
    for service, given in controller.services.items():
        holder = service if providers.is_opener(given) else type(given)
        functions += [f for _, f in inspect.getmembers(holder, inspect.iscoroutinefunction)]
    unwrapped = (inspect.unwrap(function) for function in functions)
    return [function.__code__ for function in unwrapped if hasattr(function, "__code__")]
