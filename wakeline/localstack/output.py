"""What a child prints. It comes through a pipe, since its log may be on a disk that is full."""

import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO

_KEPT = 10_000


class Output:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._unread: deque[str] = deque(maxlen=_KEPT)
        self._last: deque[str] = deque(maxlen=3)
        self._reader: threading.Thread | None = None

    def follow(self, pipe: IO[bytes]) -> None:
        self._reader = threading.Thread(target=self._copy, args=[pipe], daemon=True)
        self._reader.start()

    def news(self) -> list[str]:
        """The lines since the last call."""
        return [self._unread.popleft() for _ in range(len(self._unread))]

    def last_words(self) -> list[str]:
        if self._reader:
            self._reader.join(timeout=1)
        return list(self._last)

    def _copy(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                text = line.decode(errors="replace").rstrip()
                self._unread.append(text)
                self._last.append(text)
                with suppress(OSError), self._log.open("ab") as log:
                    log.write(line)
