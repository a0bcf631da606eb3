"""Running a controller's code where it can reach nothing, but for the requests that we answer."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from wakeline._internal.calls.backend import Interruption, Request, Send
from wakeline._internal.support import tasks
from wakeline.replay import isolation
from wakeline.replay.clock import VirtualLoop

T = TypeVar("T")


async def run(work: Callable[[Send], Coroutine[Any, Any, T]], answer: Send) -> T:
    """`work` gets a `Send` of its own. Its thread may not even wake our loop, hence the queue."""
    asked = SimpleQueue[tuple[Request, Future[Any]] | None]()
    result = Future[T]()

    async def send(request: Request) -> Any:
        asked.put((request, pending := Future[Any]()))
        return pending.result()

    def on_its_own_loop() -> T:
        with asyncio.Runner(loop_factory=VirtualLoop) as runner:
            return runner.run(work(send))

    def confined() -> None:
        try:
            result.set_result(isolation.apart(on_its_own_loop))
        except BaseException as error:
            result.set_exception(error)
        asked.put(None)

    async def serve() -> None:
        while question := await tasks.in_thread(asked.get):
            request, pending = question
            try:
                pending.set_result(await answer(request))
            except (Exception, Interruption) as error:
                pending.set_exception(error)

    await tasks.together(tasks.in_thread(confined), serve())
    return result.result()
