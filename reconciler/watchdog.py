"""Naming the code that blocks the event loop, and with it every key and the heartbeat."""

import asyncio
import inspect
import logging
import sys
import threading
import time
from collections.abc import Iterable
from types import CodeType, FrameType
from typing import Any

from wakeline.controller import Controller

logger = logging.getLogger("wakeline")

_BLOCKED_AFTER = 1.0
_LOOK_EVERY = 0.25


class Watchdog:
    def __init__(self, controllers: Iterable[Controller[Any]]) -> None:
        self._owners = {code: each.name for each in controllers for code in _code_of(each)}
        self._loop_thread = threading.get_ident()
        self._last_turn = time.monotonic()

    async def run(self) -> None:
        stopped = threading.Event()
        threading.Thread(target=self._look, args=[stopped], daemon=True).start()
        try:
            while True:
                self._last_turn = time.monotonic()
                await asyncio.sleep(_LOOK_EVERY)
        finally:
            stopped.set()

    def _look(self, stopped: threading.Event) -> None:
        reported = suspected = 0.0
        while not stopped.wait(_LOOK_EVERY):
            turn = self._last_turn
            if turn == reported or time.monotonic() - turn < _BLOCKED_AFTER:
                continue
            # Only on the second look: after a pause of the whole process, no code is to blame.
            if turn == suspected and self._report(sys._current_frames().get(self._loop_thread)):
                reported = turn
            suspected = turn

    def _report(self, frame: FrameType | None) -> bool:
        while frame and frame.f_code not in self._owners:
            frame = frame.f_back
        if frame:
            logger.warning(
                "controller %s blocks the worker in %s (%s:%d), which can cost it its partitions: "
                "await the call, or move it to asyncio.to_thread",
                self._owners[frame.f_code],
                frame.f_code.co_qualname,
                frame.f_code.co_filename,
                frame.f_lineno,
            )
        return frame is not None


def _code_of(controller: Controller[Any]) -> list[CodeType]:
    functions: list[Any] = controller.functions
    for provider in controller.services.values():
        functions += [f for _, f in inspect.getmembers(type(provider), inspect.iscoroutinefunction)]
    unwrapped = (inspect.unwrap(function) for function in functions)
    return [function.__code__ for function in unwrapped if hasattr(function, "__code__")]
