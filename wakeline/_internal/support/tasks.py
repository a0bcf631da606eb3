"""Starting and ending concurrent work without leaving any behind."""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


async def cancel(*tasks: asyncio.Future[Any]) -> None:
    """Cancel the tasks, and wait until they have ended."""
    interruption = None
    # Repeated, because `asyncio.wait_for` in Python 3.11 can swallow a cancellation.
    while pending := [task for task in tasks if not task.done()]:
        for task in pending:
            task.cancel()
        try:
            await asyncio.wait(pending, timeout=5)
        except asyncio.CancelledError as error:
            interruption = error
    for task in tasks:
        if not task.cancelled():
            task.exception()  # Marks it as seen.
    if interruption:
        raise interruption


async def race(*work: Awaitable[Any]) -> None:
    """Run until the first one ends, cancel the others, and raise what the first one raised."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel(*tasks)
    for task in done:
        task.result()


async def together(*work: Awaitable[Any]) -> None:
    """Run until all have ended. If one raises, cancel the others."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel(*tasks)


async def wait(event: asyncio.Event, seconds: float) -> None:
    """Until the event is set, or the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class _ThreadEach(Executor):
    """A call that hangs holds up neither others nor the exit."""

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        result: Future[T] = Future()
        result.set_running_or_notify_cancel()

        def run() -> None:
            try:
                result.set_result(fn(*args, **kwargs))
            except BaseException as error:
                result.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return result


async def in_thread(function: Callable[[], T]) -> T:
    """On a thread of its own."""
    return await asyncio.wrap_future(_ThreadEach().submit(function))


async def in_thread_as_caller(function: Callable[[], T]) -> T:
    """For an author's code, with the caller's context variables. A virtual loop runs it at once."""
    context = contextvars.copy_context()

    def run() -> T:
        try:
            return context.run(function)
        except StopIteration as error:  # No future can hold one, so the wait would never end.
            raise RuntimeError("it raised StopIteration") from error

    return await asyncio.get_running_loop().run_in_executor(_ThreadEach(), run)


def run_to_end(loop: asyncio.AbstractEventLoop, main: asyncio.Future[T]) -> T:
    """`sys.exit` in any task stops asyncio's loop. It must end that task, and no other."""
    while not main.done():
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_until_complete(main)
    return main.result()


def raise_if_cancelled() -> None:
    """For a handler of all that someone else's code raises, which may be a `CancelledError`."""
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
