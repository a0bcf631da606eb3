"""What a child prints. It comes through a pipe, since its log may be on a disk that is full."""

import threading
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import IO

from wakeline.localstack import disks

_KEPT = 10_000


class Output:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._unread: deque[str] = deque(maxlen=_KEPT)
        self._last: deque[str] = deque(maxlen=3)
        self._reader: threading.Thread | None = None
        self.failed_write: str | None = None
        """The first line, since the child was launched, that tells of one."""

    def follow(self, pipe: IO[bytes]) -> None:
        self.read_to_the_end()
        self.failed_write = None
        self._reader = threading.Thread(target=self._copy, args=[pipe], daemon=True)
        self._reader.start()

    def news(self) -> list[str]:
        """The lines since the last call."""
        return [self._unread.popleft() for _ in range(len(self._unread))]

    def read_to_the_end(self) -> None:
        """Of a child that has ended."""
        if self._reader:
            self._reader.join(timeout=1)

    def last_words(self) -> list[str]:
        self.read_to_the_end()
        return list(self._last)

    def _copy(self, pipe: IO[bytes]) -> None:
        with pipe:
            for line in pipe:
                text = line.decode(errors="replace").rstrip()
                self._unread.append(text)
                self._last.append(text)
                if not self.failed_write and disks.tells_of_a_failed_write(text):
                    self.failed_write = text
                with suppress(OSError), self._log.open("ab") as log:
                    log.write(line)
