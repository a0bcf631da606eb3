"""The bugs from the lists of Sieve and Acto. `make bench-bugs` searches the fixed forms in full."""

import pytest

from tests.bugs import catalogue
from wakeline import testing
from wakeline_reconciler.execution.live_backend import LiveBackend

BUGS = {each.name: each for each in catalogue.load()}
PREVENTED = {"zookeeper-312": "stale:11", "rabbitmq-653": "stale:2"}
ONLY_WARNINGS = ("redis-operator-287", "cockroach-920")
SLOW = ("casskop-370", "cassandra-operator-407", "cassandra-operator-398", "cassandra-operator-410")
SHORT = 45


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.thorough] * (name in (*SLOW, *ONLY_WARNINGS)))
        for name in BUGS
        if name not in PREVENTED
    ],
)
def test_the_bug_shows_from_one_manifest(name):
    outcome, said = catalogue.explored(BUGS[name], fixed=False)
    assert outcome == ("a warning" if name in ONLY_WARNINGS else "found"), said


@pytest.mark.thorough
@pytest.mark.parametrize("name", BUGS)
def test_the_fixed_form_raises_no_alarm(name):
    outcome, said = catalogue.explored(BUGS[name], fixed=True, max_runs=SHORT)
    assert outcome != "found", said


@pytest.mark.parametrize(("name", "fault"), PREVENTED.items())
def test_a_prevented_bug_strikes_only_without_the_check_before_an_effect(name, fault, monkeypatch):
    first, buggy = BUGS[name].manifest, BUGS[name].make(False)
    steps = [first, testing.settled(), first | {"spec": {"storageGi": 11}}]
    if name == "zookeeper-312":
        steps[-1:] = [testing.deleted(first), testing.settled(), first]
    testing.simulate(steps, buggy, faults=fault)

    async def take_it_for_current(backend):
        pass

    monkeypatch.setattr(LiveBackend, "_require_current", take_it_for_current)
    with pytest.raises(
        AssertionError, match=r"deletionTimestamp|StatefulSet default/demo is deleted"
    ):
        testing.simulate(steps, buggy, faults=fault)
