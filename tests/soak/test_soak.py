"""A short soak. `make soak` runs a long one."""

import pytest

from tests.soak.run import soak

pytestmark = [pytest.mark.timeout(600), pytest.mark.usefixtures("plane", "nats_server", "postgres")]


def test_a_short_soak_breaks_no_promise(tmp_path):
    report = soak(tmp_path, seed=1, faults=10)
    assert report.broken == [] and report.driver_calls > 50, str(report)
