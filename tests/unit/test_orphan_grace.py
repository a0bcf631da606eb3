"""An orphan's grace period, when the workers that sweep do not agree on the time."""

import pytest

from wakeline.controllers.vm.sweeper import EVERY, waited

GRACE, HOUR = 120, 3600


def sweeps_until_stopped(errors):
    entry = {}
    for number in range(100):
        entry = waited(entry, number * EVERY + errors.get(number, 0), GRACE)
        if entry["waited"] >= GRACE:
            return number
    return None


def test_it_ends_on_time():
    assert sweeps_until_stopped({}) == GRACE // EVERY


@pytest.mark.parametrize("error", [HOUR, -HOUR])
@pytest.mark.parametrize("sweep", range(GRACE // EVERY))
def test_a_wrong_clock_moves_its_end_by_one_sweep_at_most(sweep, error):
    assert sweeps_until_stopped({sweep: error}) - GRACE // EVERY in (-1, 0, 1)


def test_nothing_is_written_once_it_is_over():
    entry = {"waited": GRACE, "seenAt": 0}
    assert waited(entry, HOUR, GRACE) == entry
