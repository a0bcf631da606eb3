"""A line on the terminal that shows how far a search is."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_OVERWRITE = "\r\x1b[K"


@contextmanager
def on_the_terminal() -> Iterator[Callable[[int, float], None]]:
    """Nothing is written to a file or a pipe."""
    stream = sys.stderr if sys.stderr.isatty() else None

    def write(text: str) -> None:
        if stream:
            print(_OVERWRITE + text, end="", file=stream, flush=True)

    try:
        yield lambda runs, share: write(f"exploring: {runs} runs, {share:.0%}")
    finally:
        write("")
