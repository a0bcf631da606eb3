"""The proof that the soak's checker can fail. `make test-guards` runs it."""

import pytest

from tests.soak.run import soak

pytestmark = [pytest.mark.timeout(600), pytest.mark.usefixtures("plane", "nats_server", "postgres")]


@pytest.mark.parametrize(
    ("guard", "only", "faults", "promise"),
    [("fencing", "cut worker from postgres", 12, "2: "), ("finalizer", "stop worker", 10, "3: ")],
)
def test_the_soak_fails_without_a_guard(tmp_path, guard, only, faults, promise):
    """A breach takes a race, which one short run can miss."""
    for seed in (3, 4, 5):
        (folder := tmp_path / str(seed)).mkdir()
        report = soak(folder, seed=seed, faults=faults, without=guard, only=only)
        if any(breach.startswith(promise) for breach in report.broken):
            return
    pytest.fail(str(report))
