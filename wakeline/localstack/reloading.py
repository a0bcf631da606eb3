"""Noticing that a controller's code was saved, for `wakeline up --reload`."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

_NOT_SOURCE = ("__pycache__", "node_modules", "site-packages", "tests")


class SourceFiles:
    """The Python files in some folders and below them, apart from tests and environments."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self._folders = sorted(set(folders))
        self._seen = self._look()

    def changed(self) -> list[Path]:
        """Since the last call."""
        before, self._seen = self._seen, self._look()
        return sorted({file for file, _ in before.items() ^ self._seen.items()})

    def _look(self) -> dict[Path, int]:
        found = {}
        for file in (each for folder in self._folders for each in _sources_in(folder)):
            with suppress(OSError):  # An editor may replace a file as it saves it.
                found[file] = file.stat().st_mtime_ns
        return found


def _sources_in(top: Path) -> Iterator[Path]:
    for folder, below, names in os.walk(top):
        if "pyvenv.cfg" in names:
            below.clear()
            continue
        below[:] = [each for each in below if not (each.startswith(".") or each in _NOT_SOURCE)]
        for name in names:
            if name.endswith(".py") and not name.startswith((".", "test_")):
                yield Path(folder, name)
