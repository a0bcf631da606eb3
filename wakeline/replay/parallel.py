"""Replaying a long log on several cores. Records stand alone, so each process takes a stripe."""

import multiprocessing
import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import cycle
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from wakeline.errors import SetupError

T = TypeVar("T")

Block = tuple[Counter[str], list[T]]
"""The counts and the findings of some consecutive records."""
Stripe = Callable[[int, int, Callable[[Block[T]], None]], None]
"""Given its number and how many there are, it reports every so many blocks, in order."""

_WORTH_IT_FROM = 4 * 2**20
_MAX_PROCESSES = 8


def processes_for(path: Path) -> int:
    is_long = path.is_file() and path.stat().st_size >= _WORTH_IT_FROM
    return min(os.cpu_count() or 1, _MAX_PROCESSES) if is_long else 1


def in_order(stripe: Stripe[T], processes: int) -> Iterator[Block[T]]:
    """The blocks as one process would give them. A full pipe holds back a stripe that is ahead."""
    context = multiprocessing.get_context("fork")  # Controllers cannot be pickled.
    with ExitStack() as cleanup:
        pipes = []
        for number in range(processes):
            ours, theirs = context.Pipe(duplex=False)
            child = context.Process(target=_serve, args=(stripe, number, processes, theirs))
            child.start()
            theirs.close()
            cleanup.callback(child.join)
            cleanup.callback(child.kill)
            pipes.append(ours)
        for pipe in cycle(pipes):
            try:
                message = pipe.recv()
            except EOFError:
                raise SetupError("a replaying process has died: see above for why") from None
            if message is None:
                return
            if isinstance(message, str):
                raise SetupError(message)
            yield message


def _serve(stripe: Stripe[T], number: int, processes: int, pipe: Connection) -> None:
    try:
        stripe(number, processes, pipe.send)
        pipe.send(None)
    except SetupError as error:
        pipe.send(str(error))
    except KeyboardInterrupt:
        pass  # The parent has had it too, and answers for all.
