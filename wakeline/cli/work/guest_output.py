"""What a server prints is its tenant's. Only what draws text may reach the caller's terminal."""

import codecs
import re
from collections.abc import Callable

from wakeline._internal.support.terminal import printable

_LONGEST = 4096
_STRING = rf"[\]P^_X][^\x07\x1b\n]{{0,{_LONGEST}}}"
_CONTROL = re.compile(
    rf"""
    \x1b (?: (?P<string> {_STRING} (?: \x07 | \x1b\\ ) )
           | \[ [0-?]{{0,64}} [ -/]{{0,4}} (?P<command> [@-~] )
           | (?! [\[\]P^_X] ) [ -/]{{0,4}} [0-~] )
    | [\x00-\x1f\x7f-\x9f]
    """,
    re.VERBOSE,
)
_UNFINISHED = re.compile(rf"\x1b(?:{_STRING}\x1b?|(?:\[[0-?]{{0,64}})?[ -/]{{0,4}})\Z")
_BEYOND_THE_SCREEN = ("t", "i")
"""The commands for the window, and for the printer."""
_TYPEWRITER = "\a\b\t\n\r\x0e\x0f"


class GuestOutput:
    """It takes bytes as they come, which may end within a character or a sequence."""

    def __init__(self, show: Callable[[re.Match[str]], str]) -> None:
        self._show = show
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, chunk: bytes) -> str:
        text = self._held + self._decoder.decode(chunk)
        unfinished = _UNFINISHED.search(text)
        end = unfinished.start() if unfinished else len(text)
        self._held = text[end:]
        return _CONTROL.sub(self._show, text[:end])


def as_log(control: re.Match[str]) -> str:
    """Plain lines: no colour, and nothing that could hide an earlier line."""
    if control[0] in ("\n", "\t"):
        return control[0]
    return "" if len(control[0]) > 1 or control[0] in _TYPEWRITER else printable(control[0])


def as_console(control: re.Match[str]) -> str:
    """An editor works. The clipboard, the window's title and the like stay out of reach."""
    if len(control[0]) == 1:
        return control[0] if control[0] in _TYPEWRITER else ""
    return "" if control["string"] or control["command"] in _BEYOND_THE_SCREEN else control[0]
