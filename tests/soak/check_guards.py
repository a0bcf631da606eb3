"""The proof that the soak's checker can fail. `make test-guards` runs it."""

import pytest

from tests.soak.command import soak

pytestmark = [pytest.mark.timeout(900), pytest.mark.usefixtures("plane", "nats_server", "postgres")]


@pytest.mark.parametrize(
    ("guard", "only", "faults", "promise"),
    [
        ("fencing", "cut worker from postgres", 50, 2),
        ("finalizer", "stop worker", 20, 3),
        ("recording", "stop worker", 10, 6),
        ("redaction", "stop worker", 10, 7),
        ("keeping", "(back up|restore) etcd|stop worker", 40, 8),
        ("defining-again", "make the host forget|stop worker", 30, 8),
    ],
)
def test_the_soak_fails_without_a_guard(tmp_path, guard, only, faults, promise):
    """A breach can take a race, which one short run may miss."""
    flags = [f"--without={guard}", f"--only={only}", f"--faults={faults}", "--upgrade-from="]
    for seed in (3, 4, 5):
        done = soak(tmp_path, f"--seed={seed}", *flags)
        if f"\n{promise}: " in done.stdout:
            return
    pytest.fail(done.stdout + done.stderr)
