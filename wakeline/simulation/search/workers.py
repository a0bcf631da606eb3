"""Running trials on every core, with the outcomes in the order of the trials.

The processes are forked, since a controller's functions cannot be pickled.
"""

import gc
import logging
import multiprocessing
import os
import signal
import traceback
import warnings
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Generic, Self, TypeVar

from wakeline.errors import SetupError
from wakeline.replay import isolation
from wakeline.simulation.run import SimulationError

T = TypeVar("T")
R = TypeVar("R")

_BETWEEN_COLLECTIONS = 50_000
"""Allocations. With Python's usual number, collecting takes a tenth of a search."""


class Workers(Generic[T, R]):
    def __init__(self, work: Callable[[T], R], prepare: Callable[[], None]) -> None:
        """Each process calls `prepare` first."""
        self._prepare = prepare
        self._work = work
        self._most = cores()
        self._processes: dict[Connection, BaseProcess] = {}
        self._waiting = deque[tuple[int, T]]()
        self._busy: dict[Connection, int] = {}
        self._done: dict[int, R | Exception] = {}
        self._given = self._taken = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for connection, process in self._processes.items():
            process.kill()
            process.join()
            connection.close()

    def give(self, task: T) -> None:
        self._waiting.append((self._given, task))
        self._given += 1
        self._collect(timeout=0)

    def take(self) -> R:
        """The result of the oldest task that has not been taken."""
        while self._taken not in self._done:
            self._collect(timeout=None)
        result = self._done.pop(self._taken)
        self._taken += 1
        if isinstance(result, Exception):
            raise result
        return result

    def _collect(self, timeout: float | None) -> None:
        ready = wait(list(self._busy), timeout) if self._busy else []
        for connection in [each for each in self._busy if each in ready]:
            try:
                self._done[self._busy.pop(connection)] = connection.recv()
            except (EOFError, ConnectionError):
                raise SetupError(
                    "a process of the search has died: check that the controller does not exit, "
                    "and that the machine has not run out of memory"
                ) from None
        while self._waiting and len(self._busy) < self._most:
            idle = [each for each in self._processes if each not in self._busy]
            connection = idle[0] if idle else self._start()
            self._busy[connection], task = self._waiting.popleft()
            connection.send(task)

    def _start(self) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        arguments = self._work, self._prepare, theirs, [ours, *self._processes]
        process = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
        with warnings.catch_warnings():
            # Python warns if there are threads, as under pytest. The child uses nothing of theirs.
            warnings.simplefilter("ignore", DeprecationWarning)
            process.start()
        theirs.close()
        self._processes[ours] = process
        return ours


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _serve(
    work: Callable[[Any], Any],
    prepare: Callable[[], None],
    connection: Connection,
    parents: list[Connection],
) -> None:
    """It ends when its parent does, since that holds the only other end of the connection."""
    for each in parents:
        each.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable()  # Hundreds of runs would each say the same.
    gc.freeze()
    gc.set_threshold(_BETWEEN_COLLECTIONS)
    prepare()
    with suppress(EOFError, ConnectionError):
        while True:
            task = connection.recv()
            try:
                result = isolation.confined(lambda task=task: work(task))  # type: ignore[misc]
            except SetupError as error:
                result = error
            except Exception:
                result = SimulationError(f"the search has failed:\n{traceback.format_exc()}")
            connection.send(result)
