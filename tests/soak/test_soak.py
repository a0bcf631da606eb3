"""A short soak. `make soak` runs a long one."""

import re

import pytest

from tests.soak.command import soak

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.timeout(600),
    pytest.mark.usefixtures("plane", "nats_server", "postgres"),
]


def test_a_short_soak_breaks_no_promise(tmp_path):
    done = soak(tmp_path, "--faults=30")
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) calls", done.stdout)[1]) > 50
