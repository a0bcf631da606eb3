"""What of a server's output reaches a terminal."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeline.cli.work.guest_output import GuestOutput, as_console, as_log

PIECES = ["\x1b", "[", "]", "P", "\\", "\x07", "\n", "\r", "52;", "1", "m", "t", "\x9d", "é", " "]
outputs = st.lists(st.sampled_from(PIECES), max_size=30).map(lambda x: "".join(x).encode())


@pytest.mark.parametrize(
    ("printed", "logged", "drawn"),
    [
        ("[\x1b[0;32m OK \x1b[0m]\r\n", "[ OK ]\n", None),
        ("\x1b[2J\x1b[H\x1b(Bé\tx", "é\tx", None),
        ("a\x1b]52;c;eA==\x07b\x1b]0;title\x1b\\c", "abc", "abc"),
        ("a\x1bP$qm\x1b\\b\x1b[21tc", "abc", "abc"),
        ("a\x9d52\x05", "a\\x9d52\\x05", "a52"),
    ],
)
def test_it_keeps_what_draws_text(printed, logged, drawn):
    assert GuestOutput(as_log).feed(printed.encode()) == logged
    assert GuestOutput(as_console).feed(printed.encode()) == (drawn or printed)


@given(outputs)
def test_however_it_is_cut_up_nothing_reaches_beyond_the_screen(printed):
    whole, output = GuestOutput(as_console).feed(printed), GuestOutput(as_console)
    assert "".join(output.feed(bytes([each])) for each in printed) == whole
    assert not re.search(r"\x1b[\]P]|\x1b\[[0-?]*[ -/]*t|\x9d", whole)
    assert not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", GuestOutput(as_log).feed(printed))
