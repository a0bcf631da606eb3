"""Which line of a controller made a call, or raised an error."""

import sys
from pathlib import Path
from traceback import walk_tb
from types import FrameType


def of_caller() -> str:
    """Empty for a call of Wakeline's own, such as the write of a status."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _module(frame).startswith("wakeline.") and not _is_theirs(frame):
        frame = frame.f_back
    return _line(frame, frame.f_lineno) if frame and _is_theirs(frame) else ""


def of_error(error: BaseException) -> str:
    """The innermost line that is not a library's."""
    frames = [(frame, line) for frame, line in walk_tb(error.__traceback__) if _is_theirs(frame)]
    own = [each for each in frames if "site-packages" not in each[0].f_code.co_filename]
    return _line(*(own or frames)[-1]) if frames else ""


def _is_theirs(frame: FrameType) -> bool:
    package, _, rest = _module(frame).partition(".")
    if package == "wakeline":
        return rest.startswith("controllers.")
    return package not in sys.stdlib_module_names


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _line(frame: FrameType, number: int) -> str:
    return f"{Path(frame.f_code.co_filename).name}:{number}"
