"""Which line of a controller made a call, or raised an error."""

import sys
from collections.abc import Iterable
from pathlib import Path
from traceback import walk_stack, walk_tb
from types import FrameType

from wakeline._internal.support.packages import BUILT_IN_CONTROLLERS, is_ours

_WRITE_FOR_THEMSELVES = ("importlib", "logging", "tempfile")
_COMPLAINERS = ("wakeline.context", "wakeline._internal.", "wakeline_reconciler.execution.attempt")
_OF_A_FAKE = ("Operation.serve", "Fakes.__init__", "FakeState.held")


def of_caller() -> str:
    """Empty for a call of Wakeline's own, such as the write of a status."""
    frame: FrameType | None = sys._getframe(1)
    while frame and is_ours(_module(frame)) and not _is_theirs(frame):
        frame = frame.f_back
    return _line(frame, frame.f_lineno) if frame and _is_theirs(frame) else ""


def of_error(error: BaseException) -> str:
    """The innermost line that is not a library's."""
    return _innermost(walk_tb(error.__traceback__))


def is_a_complaint(error: BaseException) -> bool:
    """Whether Wakeline raised it, about how the controller has used its context."""
    modules = [_module(frame) for frame, _ in walk_tb(error.__traceback__)]
    return bool(modules) and modules[-1].startswith(_COMPLAINERS)


def of_attempt() -> str:
    """The innermost line under way that is not a library's."""
    return _innermost(list(walk_stack(sys._getframe(1)))[::-1])


def is_the_controllers_own_doing() -> bool:
    """A fake may keep its state in files, and an import or a log handler writes some too."""
    frames = [frame for frame, _ in walk_stack(sys._getframe(1))]
    is_spared = any(_module(each).startswith(_WRITE_FOR_THEMSELVES) for each in frames)
    names = {each.f_code.co_qualname for each in frames}
    return "Handle._run" in names and not is_spared and names.isdisjoint(_OF_A_FAKE)


def _innermost(stack: Iterable[tuple[FrameType, int]]) -> str:
    frames = [(frame, line) for frame, line in stack if _is_theirs(frame)]
    own = [each for each in frames if "site-packages" not in each[0].f_code.co_filename]
    return _line(*(own or frames)[-1]) if frames else ""


def _is_theirs(frame: FrameType) -> bool:
    module = _module(frame)
    if is_ours(module):
        return module.startswith(BUILT_IN_CONTROLLERS)
    return module.partition(".")[0] not in sys.stdlib_module_names


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _line(frame: FrameType, number: int) -> str:
    return f"{Path(frame.f_code.co_filename).name}:{number}"
