"""Telling that a server's disk has failed it, and that the disk takes writes again."""

import re
import tempfile
from pathlib import Path

_FAILED_WRITE = re.compile(
    r"no space left on device|disk quota exceeded|read-only file system|input/output error"
    r"|file too large|critical write error|will be disabled",
    re.IGNORECASE,
)
_ROOM = 2**20


def tells_of_a_failed_write(line: str) -> bool:
    return bool(_FAILED_WRITE.search(line))


def problem(folder: Path) -> str | None:
    try:
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.write(bytes(_ROOM))
    except OSError as error:
        return f"cannot write to {folder}: {error.strerror}"
    return None
